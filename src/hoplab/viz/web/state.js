// What the reader has chosen, and the rows that follow from it.

const FIRST_CHOSEN = 5;
const PAGE_OF_ROWS = 100;
// Shapes repeat what colours say, for readers who cannot tell the colours apart.
const MARKS = [
  { glyph: "●", symbol: "circle" },
  { glyph: "■", symbol: "square" },
  { glyph: "▲", symbol: "triangle-up" },
  { glyph: "◆", symbol: "diamond" },
  { glyph: "▼", symbol: "triangle-down" },
  { glyph: "★", symbol: "star" },
  { glyph: "✚", symbol: "cross" },
];

const state = memory.read("state") ?? { board: null, views: {}, scope: "chosen", run: null, everyKey: false };

const currentBoard = () => DATA.boards.find((board) => board.title === state.board) ?? DATA.boards[0];

/** The sorting, filter and choice of the current board. */
function view() {
  const fresh = { sort: "rank", descending: false, filter: "", limit: PAGE_OF_ROWS, slots: null };
  return (state.views[`board ${currentBoard().title}`] ??= fresh);
}

/** Ids of the chosen rows. A row keeps its slot, and so its colour, while others come and go. */
const slots = () =>
  view().slots ??
  matchingRows()
    .slice(0, FIRST_CHOSEN)
    .map((row) => row.id);

function toggleRow(id) {
  const taken = [...slots()];
  if (taken.includes(id)) taken[taken.indexOf(id)] = null;
  else taken[taken.includes(null) ? taken.indexOf(null) : taken.length] = id;
  view().slots = taken;
  render();
}

/** The chosen rows in order of rank, each with its colour and shape. */
function chosenRows() {
  const taken = slots();
  return currentBoard().rows.flatMap((row) => {
    const slot = taken.indexOf(row.id);
    return slot < 0 ? [] : [{ ...row, colour: seriesColour(slot), ...MARKS[slot % MARKS.length] }];
  });
}

const configValue = (row, key) => row.config[currentBoard().keys.indexOf(key)] ?? null;

function matchingRows() {
  const terms = view()
    .filter.toLowerCase()
    .replace(/\s*([!<>]?=|[<>])\s*/g, "$1")
    .split(/\s+/);
  const tests = terms.filter(Boolean).map(rowTest);
  return currentBoard().rows.filter((row) => tests.every((test) => test(row)));
}

/** A term is a condition on a config key, such as `lr<0.01` or `model=gcn,gat`, or else text to find. */
function rowTest(term) {
  const { columns, keys } = currentBoard();
  const [, name, relation, wanted] = term.match(/^([^!<>=]+)([!<>]?=|[<>])(.*)$/) ?? [];
  const key =
    columns.find((column) => column.name.toLowerCase() === name)?.key ??
    keys.find((key) => [name, `${name}.name`].includes(key.toLowerCase()) || key.endsWith(`.${name}`));
  if (!name || !key) return (row) => [row.id, ...row.cells].some((text) => text.toLowerCase().includes(term));
  if (!wanted) return () => true;

  const equal = (value) =>
    wanted
      .split(",")
      .some((one) => (typeof value === "number" ? value === +one : value?.toLowerCase() === one));
  const ordered = (holds) => (value) => typeof value === "number" && holds(value, +wanted);
  const test = {
    "=": equal,
    "!=": (value) => !equal(value),
    "<": ordered((a, b) => a < b),
    "<=": ordered((a, b) => a <= b),
    ">": ordered((a, b) => a > b),
    ">=": ordered((a, b) => a >= b),
  }[relation];
  return (row) => test(configValue(row, key));
}

const naturally = new Intl.Collator("en", { numeric: true }).compare;
const ascending = (a, b) =>
  typeof a === "number" && typeof b === "number" ? a - b : naturally(String(a), String(b));

const score = (value, metric) => (value * metric.factor).toFixed(metric.decimals);
const scoreTitle = (part, metric) => `${part} ${metric.name}${metric.factor === 100 ? " (%)" : ""}`;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

function duration(seconds) {
  if (typeof seconds !== "number") return "";
  if (seconds < 100) return `${seconds.toFixed(seconds < 10 ? 2 : 1)} s`;
  return seconds < 6000 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** A row's name beside the shape and colour that it has in the charts. */
const rowKey = (row) =>
  element(
    "span",
    { class: "key", title: row.id, "data-glyph": row.glyph, style: `--own: ${row.colour}` },
    row.label,
  );

function tabButton(text, pressed, choose) {
  const onclick = () => {
    choose();
    render();
  };
  return element(
    "button",
    { type: "button", "aria-pressed": pressed, "data-focus": `tab ${text}`, onclick },
    text,
  );
}
