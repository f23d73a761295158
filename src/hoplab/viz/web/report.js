// Draws the report from its state, and keeps a watched one current.

const drawn = {};

function render() {
  const focused = document.activeElement?.dataset.focus;
  const board = currentBoard();
  const rows = board ? matchingRows() : [];
  const chosen = board ? chosenRows() : [];
  const tabs = DATA.boards.map((one) => tabButton(one.title, one === board, () => (state.board = one.title)));
  fill(byId("boards"), tabs).hidden = !board;
  if (board) {
    renderLeaderboard(board, rows, chosen);
    renderDiff(board, chosen);
  }
  const picked = [
    board?.title,
    document.documentElement.dataset.theme,
    chosen.map((row) => [row.id, row.colour]),
  ];
  if (board) {
    whenChanged("curves", picked, () => renderCurves(board, chosen));
    const shown = [picked, rows.map((row) => row.rank)];
    whenChanged("sweep", shown, () => renderSweep(board, rows, chosen));
    whenChanged("cost", shown, () => renderCost(board, rows, chosen));
  }
  whenChanged("runs", [picked, state.scope, state.run], () => renderRuns(chosen));
  if (focused)
    document.querySelector(`[data-focus="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  memory.write("state", state);
}

/** Charts are slow to draw, so each part is drawn only when its `inputs` change. */
function whenChanged(part, inputs, draw) {
  const signature = JSON.stringify(inputs);
  if (drawn[part] !== signature) draw();
  drawn[part] = signature;
}

/** Reload once the reader has been still for `seconds`, so that nothing moves under their hand. */
function reloadWhenIdle(seconds) {
  let timer;
  const wait = () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      memory.write("scroll", scrollY);
      location.reload();
    }, seconds * 1000);
  };
  for (const activity of ["pointermove", "pointerdown", "keydown", "wheel"]) addEventListener(activity, wait);
  wait();
}

function afterTyping(action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, 120);
  };
}

const renderAfterTyping = afterTyping(render);
byId("filter").addEventListener("input", ({ target }) => {
  Object.assign(view(), { filter: target.value, limit: PAGE_OF_ROWS });
  renderAfterTyping();
});
byId("more").addEventListener("click", () => {
  view().limit += PAGE_OF_ROWS;
  render();
});
byId("every-key").addEventListener("change", ({ target }) => {
  state.everyKey = target.checked;
  render();
});
addEventListener("themechange", render);

render();
if (DATA.refreshSeconds) {
  scrollTo(0, memory.read("scroll") ?? 0);
  reloadWhenIdle(DATA.refreshSeconds);
}
