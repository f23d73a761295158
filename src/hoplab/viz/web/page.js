// What every page shares: its data, its theme, and safe ways to build elements and charts.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

/** Build an element. Strings among `children` become text, never markup. */
function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat().filter((child) => child || child === 0));
  return node;
}

/** Values that outlive a reload. Some mail viewers forbid storage, and then nothing does. */
const memory = {
  read(name) {
    try {
      return JSON.parse(sessionStorage.getItem(`${location.pathname}:${name}`));
    } catch {
      return null;
    }
  },
  write(name, value) {
    try {
      sessionStorage.setItem(`${location.pathname}:${name}`, JSON.stringify(value));
    } catch {}
  },
};

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function seriesColour(index) {
  const palette = colour("series").split(/\s+/);
  return palette[index % palette.length];
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = theme === "dark" ? "Light" : "Dark";
  dispatchEvent(new Event("themechange"));
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const preferredTheme = () => memory.read("theme") ?? (prefersDark.matches ? "dark" : "light");
setTheme(preferredTheme());
prefersDark.addEventListener("change", () => setTheme(preferredTheme()));
byId("theme").addEventListener("click", () => {
  const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  memory.write("theme", theme);
  setTheme(theme);
});

/** Plotly reads tags in its labels, so a user's text must pass through here. */
const plotText = (text) =>
  String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** Draw a Plotly chart in the page's style. `x` and `y` add to the settings of its axes. */
function plot(node, traces, { x = {}, y = {}, ...layout } = {}) {
  const axis = ({ title, ...rest }) => ({
    gridcolor: colour("line"),
    zeroline: false,
    automargin: true,
    ticklabelstandoff: 4,
    title: { text: plotText(title ?? ""), standoff: 8, font: { size: 11.5 } },
    ...rest,
  });
  const { fontFamily: family } = getComputedStyle(document.body);
  Plotly.react(
    node,
    traces,
    {
      font: { family, size: 11, color: colour("muted") },
      paper_bgcolor: colour("card"),
      plot_bgcolor: colour("card"),
      margin: { l: 8, r: 8, t: 8, b: 8 },
      hovermode: "closest",
      hoverlabel: {
        bgcolor: colour("card"),
        bordercolor: colour("faint"),
        font: { family, color: colour("ink") },
      },
      showlegend: false,
      xaxis: axis(x),
      yaxis: axis(y),
      ...layout,
    },
    { responsive: true, displayModeBar: false, showTips: false },
  );
  // Plotly follows the window's size, but not a change in the layout around it.
  if (Math.abs(node.querySelector("svg").clientWidth - node.clientWidth) > 1) Plotly.Plots.resize(node);
}
