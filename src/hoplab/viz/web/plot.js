const COLOURINGS = ["class", "prediction", "error", "cluster"].filter((name) => DATA.colourings.includes(name));
const view = { colouring: DATA.colourings[0], only: null };

function show(change = {}) {
  const { colouring, only } = Object.assign(view, change);
  const wanted = byId("find").value;
  const found = DATA.scenes.map(({ ids }) => ids.flatMap((id, point) => (id === wanted ? [point] : [])));
  byId("found").textContent = wanted && !found.flat().length ? "No point that is drawn has this id." : "";
  drawTabs(COLOURINGS, colouring, (name) => show({ colouring: name, only: null }));
  drawLegend(DATA.scenes, colouring, only, (key) => show({ only: key }));
  document.querySelectorAll(".scene").forEach((node, n) => drawScene(node, DATA.scenes[n], colouring, only, found[n]));
}

byId("find").addEventListener("input", () => show());
addEventListener("themechange", () => show());
show();
