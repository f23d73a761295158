// The charts of a board. All show validation scores: they are for choosing, and test scores are not.

const LOSS = { name: "loss", factor: 1, decimals: 4 };

/** Show `charts` in a container. Figures are reused, since Plotly updates faster than it draws. */
function showCharts(id, charts) {
  const container = byId(id);
  if (container.children.length !== charts.length) {
    container.querySelectorAll(".chart").forEach((node) => Plotly.purge(node));
    fill(
      container,
      charts.map(() => element("figure", {}, element("h3"), element("div", { class: "chart" }))),
    );
  }
  container.hidden = !charts.length;
  charts.forEach(({ title, traces, layout }, index) => {
    const [heading, node] = container.children[index].children;
    heading.textContent = title;
    drawSoon(node, () => {
      plot(node, traces, layout);
      node.removeAllListeners("plotly_click");
      node.on("plotly_click", ({ points: [{ customdata: id }] }) => id && toggleRow(id));
    });
  });
}

const undrawn = new Map();

/** Draw one chart at a time, so that the page answers clicks and keys in between. */
function drawSoon(node, draw) {
  if (!undrawn.size) setTimeout(drawNext);
  undrawn.set(node, draw);
  document.body.ariaBusy = "true";
}

function drawNext() {
  const [[node, draw]] = undrawn;
  undrawn.delete(node);
  if (undrawn.size) setTimeout(drawNext);
  if (node.isConnected) draw();
  document.body.ariaBusy = `${undrawn.size > 0}`;
}

function renderCurves(board, chosen) {
  const panels = new Map([
    [`val/${board.metric.name}`, ["val", board.metric]],
    ["val/loss", ["val", LOSS]],
    ["train/loss", ["train", LOSS]],
  ]);
  const charts = [...panels]
    .filter(([name]) => chosen.some((row) => row.curves[name]))
    .map(([name, [part, metric]]) => ({
      title: scoreTitle(part, metric),
      traces: chosen.flatMap((row) => (row.curves[name] ? curveTraces(row.curves[name], row, metric) : [])),
      layout: { x: { title: "epoch", showgrid: false } },
    }));
  const absence = chosen.length ? "These runs logged no history." : "Choose a row in the leaderboard.";
  fill(byId("legend"), charts.length ? chosen.map(rowKey) : element("p", { class: "quiet" }, absence));
  showCharts("curves", charts);
}

function curveTraces({ epoch, mean, std, runs }, { label, colour: own, symbol }, metric) {
  const shifted = (direction) =>
    mean.map((value, index) => (value + direction * (std?.[index] ?? 0)) * metric.factor);
  const describe = (value, index) =>
    `${plotText(label)}<br>epoch ${epoch[index]}: <b>${score(value, metric)}</b>` +
    (std ? ` ± ${score(std[index], metric)}, n = ${runs[index]}` : "");
  const line = {
    name: plotText(label),
    x: epoch,
    y: shifted(0),
    mode: "lines+markers",
    line: { color: own, width: 1.8 },
    marker: { symbol, size: 7, maxdisplayed: 5 },
    hovertext: mean.map(describe),
    hoverinfo: "text",
  };
  if (!std) return [line];
  const band = {
    x: [...epoch, ...[...epoch].reverse()],
    y: [...shifted(1), ...shifted(-1).reverse()],
    mode: "none",
    fill: "toself",
    fillcolor: `${own}2b`,
    hoverinfo: "skip",
  };
  return [band, line];
}

const rowHover = (row, metric) =>
  `${plotText(row.label)}<br>val ${plotText(metric.name)} <b>${row.val.text}</b>`;

/** Score against `axis`: the filtered rows in grey, and the chosen ones over them. */
function scoreChart(title, axis, board, rows, chosen) {
  const { metric } = board;
  const points = (members, marker) => ({
    x: members.map(axis.place),
    y: members.map((row) => row.val.mean * metric.factor),
    mode: "markers",
    marker,
    customdata: members.map((row) => row.id),
    hovertext: members.map((row) => `${rowHover(row, metric)}<br>${plotText(axis.describe(row))}`),
    hoverinfo: "text",
  });
  const others = rows.filter((row) => !chosen.some(({ id }) => id === row.id));
  const highlights = chosen.map((row) => ({
    ...points([row], {
      color: row.colour,
      symbol: row.symbol,
      size: 11,
      line: { color: colour("card"), width: 1 },
    }),
    error_y: {
      visible: row.val.high !== null,
      array: [(row.val.high - row.val.mean) * metric.factor],
      color: row.colour,
      thickness: 1.3,
      width: 0,
    },
  }));
  return {
    title,
    traces: [
      points(others, { color: colour("faint"), size: rows.length > 200 ? 5 : 8, opacity: 0.8 }),
      ...highlights,
    ],
    layout: { x: axis.layout, y: { title: scoreTitle("val", metric) } },
  };
}

/** Whether a linear axis would crowd most of the values into its low end. */
function spansDecades(values) {
  const sorted = [...values].sort(ascending);
  const [low, middle, high] = [sorted[0], sorted[(sorted.length - 1) >> 1], sorted.at(-1)];
  return low > 0 && high / low >= 30 && middle < (Math.sqrt(low * high) + (low + high) / 2) / 2;
}

const numberAxis = (values) =>
  spansDecades(values) ? { type: "log", dtick: 1, exponentformat: "SI" } : { type: "linear" };

function renderCost(board, rows, chosen) {
  const costs = [
    ["seconds", "Training time (s)", duration],
    ["parameters", "Parameters", (count) => `${count.toLocaleString("en")} parameters`],
  ].filter(([cost]) => board.rows.length > 1 && board.rows.some((row) => row[cost]));
  byId("cost-card").hidden = !costs.length;
  const charts = costs.map(([cost, title, describe]) => {
    const layout = { ...numberAxis(board.rows.map((row) => row[cost]).filter(Boolean)), rangemode: "tozero" };
    const axis = { layout, place: (row) => row[cost] || null, describe: (row) => describe(row[cost]) };
    return scoreChart(title, axis, board, rows, chosen);
  });
  showCharts("cost", charts);
}
