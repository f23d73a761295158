const [COLOURING] = DATA.colourings;
const TITLES = DATA.scenes.map(({ title }) => title);
const view = { title: TITLES[0], only: null };

function show(change = {}) {
  const { title, only } = Object.assign(view, change);
  const scene = DATA.scenes[TITLES.indexOf(title)];
  byId("note").textContent = scene.note;
  drawTabs(TITLES, title, (name) => show({ title: name }));
  drawLegend([scene], COLOURING, only, (key) => show({ only: key }), `Nodes by ${COLOURING}`);
  drawScene(document.querySelector(".scene"), scene, COLOURING, only);
}

addEventListener("themechange", () => show());
show();
