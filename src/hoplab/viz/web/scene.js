// Draws the scenes of insight/scenes.py: points in groups, over strokes.

const SHAPES = [
  ["circle", "●"],
  ["triangle-up", "▲"],
  ["square", "■"],
  ["diamond", "◆"],
  ["cross", "✚"],
];
const HUES = 8;

function look(style) {
  const [symbol, glyph] = SHAPES[Math.floor((style ?? 0) / HUES)];
  return { symbol, glyph, color: style === null ? colour("faint") : seriesColour(style) };
}

const groupKey = ({ style, name }) => `${style} ${name}`;

/** `only` is the key of a group to single out, and `ringed` lists more points to mark. */
function drawScene(node, scene, colouring, only, ringed = []) {
  const at = (points) => ({ x: points.map((n) => scene.x[n]), y: points.map((n) => scene.y[n]), mode: "markers" });
  const describe = (point) =>
    [
      `<b>${plotText(scene.ids[point])}</b>`,
      ...DATA.colourings.map((name, n) => `${name}: ${plotText(scene.facts[point][n])}`),
    ].join("<br>");
  // Grey and large groups go first, where they cannot hide the others.
  const groups = [...scene.groups[colouring]].sort(
    (a, b) => (a.style !== null) - (b.style !== null) || b.points.length - a.points.length,
  );
  const points = groups.map((group) => {
    const { symbol, color } = look(group.style);
    return {
      ...at(group.points),
      marker: { symbol, color, size: scene.size, line: { color: colour("card"), width: scene.size / 14 } },
      opacity: only && only !== groupKey(group) ? 0.1 : 1,
      hovertext: group.points.map(describe),
      hoverinfo: "text",
    };
  });
  const rings = {
    ...at([...scene.ringed, ...ringed]),
    marker: { symbol: "circle-open", size: scene.size + 10, color: colour("ink"), line: { width: 2 } },
    hoverinfo: "skip",
  };
  plot(node, [...strokeTraces(scene.strokes), ...points, rings], {
    x: { visible: false },
    y: { visible: false, scaleanchor: "x" },
    annotations: scene.captions.map(([x, y, text]) => ({
      x,
      y,
      text: plotText(text),
      showarrow: false,
      yshift: scene.size / 2 + 12,
      borderpad: 0,
      bgcolor: colour("card"),
      font: { color: colour("ink") },
    })),
    uirevision: "keep the zoom",
  });
}

function strokeTraces(strokes) {
  const tones = { faint: colour("faint"), for: colour("ink"), against: seriesColour(4) };
  const lines = strokes.map(({ x, y, tone, width }) => ({
    x,
    y,
    mode: "lines",
    line: { color: tones[tone], width, dash: tone === "against" ? "7px,4px" : "solid" },
    hoverinfo: "skip",
  }));
  const named = strokes.filter(({ hover }) => hover);
  // Nearer the end, so that the two directions of an edge each have a spot.
  const along = ([start, end]) => 0.4 * start + 0.6 * end;
  const spots = {
    x: named.map(({ x }) => along(x)),
    y: named.map(({ y }) => along(y)),
    mode: "markers",
    marker: { opacity: 0 },
    hovertext: named.map(({ hover }) => plotText(hover)),
    hoverinfo: "text",
  };
  return [...lines, spots];
}

const toggle = (text, isPressed, onclick, attributes = {}) =>
  element("button", { type: "button", "aria-pressed": `${isPressed}`, onclick, ...attributes }, text);

/** Fill a row of buttons again, and keep the keyboard's place in it. */
function refill(id, ...children) {
  const row = byId(id);
  const place = [...row.children].indexOf(document.activeElement);
  fill(row, ...children).children[place]?.focus();
}

function drawTabs(names, current, choose) {
  refill("tabs", names.map((name) => toggle(name, name === current, () => choose(name))));
}

function drawLegend(scenes, colouring, only, choose, heading) {
  const groups = new Map(scenes.flatMap((scene) => scene.groups[colouring]).map((group) => [groupKey(group), group]));
  const entries = [...groups].map(([key, { style, name }]) => {
    const { glyph, color } = look(style);
    const attributes = { "data-glyph": glyph, style: `--own: ${color}`, title: name };
    return toggle(shorten(name, 32), key === only, () => choose(key === only ? null : key), attributes);
  });
  refill("legend", heading && element("span", { class: "note" }, heading), entries);
}
