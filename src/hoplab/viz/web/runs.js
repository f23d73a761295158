// The list of single runs, and the details of the open one.

function renderRuns(chosen) {
  const scopes = [
    {
      id: "chosen",
      name: "Of the chosen rows",
      entries: chosen.flatMap((row) => row.runs.map((run) => ({ run, row }))),
    },
    { id: "unranked", name: "Not ranked", entries: failuresFirst(DATA.unranked).map((run) => ({ run })) },
  ].filter(({ id }) => (id === "chosen" ? DATA.boards : DATA.unranked).length);
  const scope = scopes.find(({ id }) => id === state.scope) ?? scopes[0];
  const tabs = scopes.map(({ id, name, entries }) =>
    tabButton(`${name} (${entries.length})`, id === scope.id, () => (state.scope = id)),
  );
  fill(byId("run-scopes"), scopes.length > 1 && tabs);

  const open = scope.entries.find(({ run }) => run.folder === state.run) ?? scope.entries[0];
  renderRunList(scope.entries, open);
  fill(
    byId("run-facts"),
    open ? runFacts(open.run) : element("p", { class: "quiet" }, "Choose a row in the leaderboard."),
  );
  showCharts("run-charts", open ? [runCurve(open), confusionChart(open.run.confusion)].filter(Boolean) : []);
}

const failuresFirst = (runs) => [...runs].sort((a, b) => (b.status === "failed") - (a.status === "failed"));

function renderRunList(entries, open) {
  const headline =
    (part) =>
    ({ run }) =>
      run.scores[`${part}/${run.metric.name}`];
  const columns = Object.entries({
    status: ({ run, row }) => !row && run.status,
    seed: ({ run, row }) => row && run.seed !== null && `${run.seed}`,
    fold: ({ run }) => run.fold !== null && `${run.fold}`,
    val: headline("val"),
    test: headline("test"),
  }).filter(([, text]) => entries.some(text));
  const lines = entries.map((entry) => {
    const { run, row } = entry;
    const onclick = () => {
      state.run = run.folder;
      render();
    };
    const name = element(
      "button",
      { type: "button", "data-focus": `run ${run.folder}` },
      row ? rowKey(row) : run.name || run.folder,
    );
    return element(
      "tr",
      { class: entry === open ? "pickable chosen" : "pickable", onclick },
      element("td", { class: "setting", title: run.folder }, name),
      columns.map(([, text]) => element("td", { class: "number" }, text(entry))),
    );
  });
  const headings = columns.map(([name]) => element("th", { class: "number" }, name));
  fill(
    byId("run-list"),
    lines.length > 0 && element("thead", {}, element("tr", {}, element("th", {}, "run"), headings)),
    element("tbody", {}, lines),
  );
}

function runFacts(run) {
  const list = (facts) =>
    element(
      "dl",
      { class: "facts" },
      Object.entries(facts).map(
        ([name, value]) => value && element("div", {}, element("dt", {}, name), element("dd", {}, value)),
      ),
    );
  return [
    element(
      "header",
      {},
      element("h3", {}, run.folder),
      element("span", { class: run.status === "failed" ? "pill warning" : "pill" }, run.status),
      run.url && element("a", { href: run.url, target: "_blank", rel: "noreferrer" }, "Open in W&B"),
    ),
    run.error && element("pre", { class: "notice", id: "error" }, run.error),
    Object.keys(run.scores).length > 0 && list(run.scores),
    list({
      epochs: `${run.epochs}`,
      "best epoch": run.bestEpoch?.toString(),
      "training time": duration(run.seconds),
      parameters: run.parameters ? run.parameters.toLocaleString("en") : "",
      device: run.device,
    }),
    run.command && commandBox(run.command),
  ];
}

function commandBox(command) {
  const text = element("pre", { id: "command" }, command);
  const onclick = async ({ target }) => {
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(command);
      target.textContent = "Copied";
    } catch {
      target.textContent = "Selected";
    }
  };
  return element("div", { class: "command" }, text, element("button", { type: "button", onclick }, "Copy"));
}

function runCurve({ run, row }) {
  if (!run.curve) return null;
  const style = { colour: seriesColour(0), symbol: "circle", ...row, label: run.name || run.folder };
  const best = {
    ...{ type: "line", x0: run.bestEpoch, x1: run.bestEpoch, yref: "paper", y0: 0, y1: 1 },
    line: { color: colour("faint"), width: 1, dash: "dash" },
    label: {
      text: "best epoch",
      textposition: "start",
      textangle: 0,
      xanchor: "right",
      yanchor: "bottom",
      padding: 4,
    },
  };
  return {
    title: scoreTitle("val", run.metric),
    traces: curveTraces(run.curve, style, run.metric),
    layout: { x: { title: "epoch", showgrid: false }, shapes: run.bestEpoch === null ? [] : [best] },
  };
}

function confusionChart(confusion) {
  if (!confusion) return null;
  const { split, classes, matrix } = confusion;
  const shares = matrix.map((counts) => {
    const total = counts.reduce((sum, count) => sum + count, 0);
    return counts.map((count) => (total ? count / total : 0));
  });
  const describe = (count, truth, guess) =>
    `${plotText(classes[truth])} predicted as ${plotText(classes[guess])}<br>` +
    `<b>${count}</b> (${(100 * shares[truth][guess]).toFixed(1)}% of the class)`;
  const axis = {
    tickvals: classes.map((_, index) => index),
    ticktext: classes.map((name) => plotText(shorten(name, 14))),
    tickfont: { size: classes.length > 12 ? 8 : 11 },
    ticks: "",
    showgrid: false,
  };
  const heatmap = {
    type: "heatmap",
    z: shares,
    zmin: 0,
    zmax: 1,
    colorscale: [
      [0, colour("sunken")],
      [1, "#0072b2"],
    ],
    showscale: false,
    xgap: 2,
    ygap: 2,
    text: matrix.map((counts) => counts.map((count) => `${count || ""}`)),
    texttemplate: classes.length <= 12 ? "%{text}" : "",
    textfont: { size: 11 },
    hovertext: matrix.map((counts, truth) => counts.map((count, guess) => describe(count, truth, guess))),
    hoverinfo: "text",
  };
  return {
    title: `Confusion on ${split}`,
    traces: [heatmap],
    layout: {
      dragmode: false,
      x: { ...axis, title: "predicted" },
      y: { ...axis, title: "true", autorange: "reversed" },
    },
  };
}
