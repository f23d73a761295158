// The leaderboard, and the config diff of the rows chosen in it.

function renderLeaderboard(board, rows, chosen) {
  const { sort, descending, limit, filter } = view();
  const columns = leaderboardColumns(board, rows);
  const { value } = columns.find((column) => column.id === sort) ?? columns[0];
  const sorted = [...rows].sort((first, second) => {
    const [a, b] = [value(first) ?? null, value(second) ?? null];
    if (a === null || b === null) return (a === null) - (b === null);
    return ascending(a, b) * (descending ? -1 : 1);
  });
  const lines = sorted.slice(0, limit).map((row) => leaderboardLine(row, columns, chosen));
  const nothing = element(
    "td",
    { colspan: columns.length + 1, class: "quiet" },
    "No row matches the filter.",
  );
  fill(
    byId("leaderboard"),
    element(
      "thead",
      {},
      element("tr", {}, element("th", { "aria-label": "Chosen" }), columns.map(columnHeading)),
    ),
    element("tbody", {}, lines.length ? lines : element("tr", {}, nothing)),
  );
  byId("verdict").textContent = board.verdict;
  byId("notes").textContent = board.notes;
  byId("filter").value = filter;
  byId("filter").hidden = byId("choice-hint").hidden = board.rows.length < 2;
  byId("more").hidden = rows.length <= limit;
  byId("more").textContent = `Show more (${limit} of ${rows.length.toLocaleString("en")})`;
}

/** Each column has a `value` to sort by, and a `text` or a drawing to show. */
function leaderboardColumns(board, rows) {
  const { metric, reported } = board;
  const bestFirst = board.sign > 0;
  const tested = board.rows.some((row) => row.difference !== null);
  const number = (id, name, value, text, extra) => ({ id, name, value, text, style: "number", ...extra });
  const settings = board.columns.map(({ key, name }, index) => ({
    id: `key ${key}`,
    name,
    hint: key,
    style: "setting",
    value: (row) => configValue(row, key),
    text: (row) => row.cells[index],
  }));
  const scores = ["val", "test"].map((part) =>
    number(
      part,
      `${part} ${metric.name}`,
      (row) => row[part]?.mean,
      (row) => row[part]?.text,
      { bestFirst },
    ),
  );
  // Many settings would push the scores out of sight, so then all but the first go last.
  const leading = settings.length > 5 ? 1 : settings.length;
  const columns = [
    number(
      "rank",
      "#",
      (row) => row.rank,
      (row) => row.rank,
      { style: "number quiet", hint: "Rank on validation" },
    ),
    ...settings.slice(0, leading),
    number(
      "n",
      "n",
      (row) => row.n,
      (row) => row.repeats,
      { hint: "Runs counted" },
    ),
    ...scores,
    board.rows.some((row) => row[reported]?.interval) && intervalColumn(board, rows),
    number(
      "gap",
      "Δ",
      (row) => (row.isReference ? 0 : row.difference),
      (row) => tested && row.gap,
      {
        bestFirst,
        hint: `Difference in ${reported} ${metric.name}`,
      },
    ),
    number(
      "p",
      "p",
      (row) => row.p,
      (row) => row.pText,
      { strong: (row) => row.significant },
    ),
    number(
      "seconds",
      "time",
      (row) => row.seconds,
      (row) => duration(row.seconds),
      { hint: "Mean training time" },
    ),
    number(
      "parameters",
      "params",
      (row) => row.parameters,
      (row) => (row.parameters ? compact(row.parameters) : ""),
    ),
    ...settings.slice(leading),
  ];
  return columns.filter((column) => column && (column.draw || board.rows.some(column.text)));
}

function intervalColumn(board, rows) {
  const { metric, reported } = board;
  const reference = board.rows.find((row) => row.isReference)[reported];
  const summaries = [reference, ...rows.map((row) => row[reported])].filter(Boolean);
  const low = Math.min(...summaries.map((summary) => summary.low ?? summary.mean));
  const high = Math.max(...summaries.map((summary) => summary.high ?? summary.mean));
  const place = (value) => (high > low ? ((value - low) / (high - low)) * 100 : 50);
  const mark = (kind, from, to) =>
    element("span", {
      class: kind,
      style: `left: ${place(from)}%; ${to ? `width: ${place(to) - place(from)}%` : ""}`,
    });
  const end = (value) => element("span", { class: "end" }, score(value, metric));
  return {
    style: "interval-cell",
    heading: element("div", { class: "interval-scale" }, end(low), `${reported} 95% CI`, end(high)),
    draw: ({ [reported]: summary }) =>
      summary &&
      element(
        "div",
        {
          class: "interval",
          role: "img",
          title: summary.interval || "Too few differing scores for an interval",
        },
        mark("guide", reference.mean),
        summary.interval && mark("range", summary.low, summary.high),
        mark("mean", summary.mean),
      ),
  };
}

function columnHeading({ id, name, hint, style, heading, bestFirst }) {
  if (heading) return element("th", { class: style }, heading);
  const { sort, descending } = view();
  const onclick = () => {
    Object.assign(view(), { sort: id, descending: sort === id ? !descending : Boolean(bestFirst) });
    render();
  };
  const order = descending ? "descending" : "ascending";
  return element(
    "th",
    { class: style, "aria-sort": sort === id ? order : null },
    element("button", { type: "button", title: hint, "data-focus": `sort ${id}`, onclick }, name),
  );
}

function leaderboardLine(row, columns, chosen) {
  const own = chosen.find(({ id }) => id === row.id);
  const box = element("input", {
    type: "checkbox",
    checked: own ? "" : null,
    "aria-label": row.id,
    "data-focus": `row ${row.id}`,
  });
  const cells = columns.map(({ style, text, draw, strong }) =>
    element(
      "td",
      { class: strong?.(row) ? `${style} strong` : style, title: style === "setting" ? text(row) : null },
      (draw ?? text)(row),
    ),
  );
  return element(
    "tr",
    {
      class: own ? "pickable chosen" : "pickable",
      style: own && `--own: ${own.colour}`,
      onclick: () => toggleRow(row.id),
    },
    element("td", {}, box),
    cells,
  );
}

const configText = (value) =>
  typeof value === "number" && !Number.isInteger(value) ? `${+value.toPrecision(6)}` : (value ?? "–");

function renderDiff(board, chosen) {
  const comparing = chosen.length > 1;
  const lines = board.keys.flatMap((key, index) => {
    const values = chosen.map((row) => row.config[index]);
    const differs = values.map((value) => value !== values[0]);
    if (values.every((value) => value === null)) return [];
    if (!comparing && values[0] === "null") return [];
    if (comparing && !state.everyKey && !differs.includes(true)) return [];
    const cells = values.map((value, place) =>
      element("td", { class: differs[place] ? "differs" : null, title: value }, configText(value)),
    );
    return [element("tr", {}, element("th", { scope: "row" }, element("code", {}, key)), cells)];
  });
  const names = chosen.map((row) => element("th", {}, rowKey(row)));
  fill(
    byId("diff"),
    comparing && element("thead", {}, element("tr", {}, element("th", {}, "key"), names)),
    element("tbody", {}, lines),
  );
  const invitation = board.rows.length > 1 ? "Choose two rows or more to see how they differ." : "";
  byId("diff-hint").textContent = comparing ? "Shaded values differ from the first column." : invitation;
  byId("diff").classList.toggle("single", !comparing);
  byId("every-key-label").hidden = !comparing;
  byId("every-key").checked = state.everyKey;
}
