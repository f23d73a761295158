// Charts of what the settings do: parallel coordinates, and score against each setting.

const MODEL = "model.name";
const MOST_AXES = 12;

/** How one setting is laid out: along a number line if it has many numbers, and else in even steps. */
function settingAxis(board, { key, name }) {
  const index = board.columns.findIndex((column) => column.key === key);
  const value = (row) => configValue(row, key);
  const texts = new Map(board.rows.map((row) => [value(row), row.cells[index]]));
  const values = [...texts.keys()].sort(ascending);
  const describe = (row) => `${name} ${row.cells[index]}`;
  const numbers = values.filter((one) => typeof one === "number");
  if (numbers.length > 6 && values.every((one) => one === null || typeof one === "number")) {
    const layout = { ...numberAxis(numbers), exponentformat: "e" };
    return { key, name, describe, layout, place: value, ...numberScale(numbers, value) };
  }
  const steps = new Map(values.map((one, step) => [one, step]));
  const place = (row) => steps.get(value(row));
  const labelled = values.filter((_, step) => step % Math.ceil(values.length / 10) === 0);
  const ticktext = labelled.map((one) => plotText(shorten(texts.get(one), 18)));
  const tickvals = labelled.map((one) => steps.get(one));
  const share = (step) => step / Math.max(values.length - 1, 1);
  return {
    key,
    name,
    describe,
    // A small sideways step by rank keeps rows with one value from hiding each other.
    place: (row) =>
      place(row) + (board.rows.length > values.length ? ((row.rank * 0.618) % 1) * 0.3 - 0.15 : 0),
    layout: { type: "linear", tickvals, ticktext, range: [-0.5, values.length - 0.5], showgrid: false },
    height: (row) => share(place(row)),
    ticks: tickvals.map((step, tick) => [share(step), ticktext[tick]]),
  };
}

/** Heights from 0 to 1 on a parallel axis, for rows and for ticks. */
function numberScale(numbers, value) {
  const [forth, back] = spansDecades(numbers) ? [Math.log, Math.exp] : [Number, Number];
  const [low, high] = [forth(Math.min(...numbers)), forth(Math.max(...numbers))];
  const digits = numbers.every(Number.isInteger)
    ? (tick) => Math.round(tick)
    : (tick) => +tick.toPrecision(3);
  return {
    height: (row) =>
      value(row) === null ? null : high > low ? (forth(value(row)) - low) / (high - low) : 0.5,
    ticks: (high > low ? [0, 0.25, 0.5, 0.75, 1] : [0.5]).map((share) => [
      share,
      `${digits(back(low + share * (high - low)))}`,
    ]),
  };
}

/** Whether `key` varies within a model. If not, its effect cannot be told from the model's. */
function isSwept(board, key) {
  const count = (keys) =>
    new Set(board.rows.map((row) => JSON.stringify(keys.map((one) => configValue(row, one))))).size;
  return count([MODEL, key]) > count([MODEL]);
}

function renderSweep(board, rows, chosen) {
  const swept = board.columns.filter(({ key }) => isSwept(board, key));
  const axes = board.columns
    .filter((column) => swept.includes(column) || (swept.length && column.key === MODEL))
    .slice(0, MOST_AXES)
    .map((column) => settingAxis(board, column));
  const settings = axes.filter(({ key }) => key !== "trial");
  byId("sweep").hidden = !axes.length;
  showCharts("parallel", settings.length > 1 ? [parallelChart(settings, board, rows, chosen)] : []);
  showCharts(
    "effects",
    axes.map((axis) => scoreChart(axis.name, axis, board, rows, chosen)),
  );
}

/** Parallel coordinates from plain lines. Plotly's own need WebGL, which remote desktops often lack. */
function parallelChart(settings, board, rows, chosen) {
  const { metric } = board;
  const value = (row) => row.val.mean * metric.factor;
  const scoreAxis = numberScale([...rows, ...chosen].map(value), value);
  const axes = [...settings, { name: scoreTitle("val", metric), ...scoreAxis }];
  const last = axes.length - 1;
  const lines = (members, style) => {
    const along = (point) =>
      members.flatMap((row) => [...axes.map((axis, index) => point(row, axis, index)), null]);
    return {
      x: along((row, axis, index) => index),
      y: along((row, axis) => axis.height(row)),
      customdata: along((row) => row.id),
      hovertext: along(
        (row, axis) => rowHover(row, metric) + (axis.describe ? `<br>${plotText(axis.describe(row))}` : ""),
      ),
      hoverinfo: "text",
      mode: "lines",
      ...style,
    };
  };
  // Better rows are darker, in four steps.
  const quarter = (row) => Math.floor((4 * (row.rank - 1)) / board.rows.length);
  const thinning = Math.min(1, 8 / Math.sqrt(rows.length));
  const shades = [0.7, 0.4, 0.25, 0.15].map((opacity, step) =>
    lines(
      rows.filter((row) => quarter(row) === step),
      { line: { color: colour("muted"), width: 1 }, opacity: opacity * thinning },
    ),
  );
  const highlights = chosen.map((row) =>
    lines([row], {
      mode: "lines+markers",
      line: { color: row.colour, width: 2.4 },
      marker: { symbol: row.symbol, size: 8 },
    }),
  );
  const annotations = axes.flatMap(({ ticks }, x) =>
    ticks.map(([y, text]) => ({
      ...{ x, y, text, showarrow: false, bgcolor: `${colour("card")}d0` },
      ...(x === last ? { xanchor: "left", xshift: 8 } : { xanchor: "right", xshift: -8 }),
    })),
  );
  return {
    title: "",
    traces: [...shades.reverse(), ...highlights.reverse()],
    layout: {
      annotations,
      dragmode: false,
      x: {
        side: "top",
        range: [-0.07 * last, 1.06 * last],
        tickvals: axes.map((_, index) => index),
        ticktext: axes.map(({ name }) => `<b>${plotText(shorten(name, 24))}</b>`),
        tickfont: { size: 12, color: colour("ink") },
        gridcolor: colour("faint"),
      },
      y: { visible: false, range: [-0.05, 1.05] },
    },
  };
}
