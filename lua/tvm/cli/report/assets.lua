-- The style and the script of a report's page.

local assets = {}

assets.style = [[
:root { color-scheme: light dark; --paper: #fff; --panel: #f5f6f8; --ink: #1c2330; --faint: #5d6779;
  --line: #d3d8e0; --edge: #8d97a8; --accent: #1f63d6; --hot: #f2682f; --good: #3aa675; }
@media (prefers-color-scheme: dark) { :root { --paper: #171b22; --panel: #20252e; --ink: #e4e8ef;
  --faint: #a3adbd; --line: #39414f; --edge: #6c7789; --accent: #74a8ff; --hot: #c2491a; } }
* { box-sizing: border-box; }
body { margin: 0; height: 100vh; display: flex; flex-direction: column; color: var(--ink);
  background: var(--paper); font: 13px/1.4 system-ui, sans-serif; }
header { display: flex; flex-wrap: wrap; gap: 8px 32px; justify-content: space-between;
  padding: 12px 16px; }
h1 { margin: 0; font-size: 17px; flex: 1 1 280px; min-width: 0; overflow-wrap: anywhere; }
h1 small { display: block; font-size: 12px; font-weight: 400; color: var(--faint);
  white-space: nowrap; overflow: hidden; text-overflow: ellipsis; }
#totals { display: flex; flex-wrap: wrap; gap: 8px 24px; color: var(--faint); font-size: 12px; }
#totals b { display: block; font-size: 17px; color: var(--ink); }
#strip { display: flex; flex: none; height: 16px; margin: 0 16px 10px; }
#strip i { flex-basis: 0; background: var(--hot); opacity: .8; cursor: pointer; }
#strip i:nth-child(even) { opacity: .5; }
#strip i.chosen, #strip i:hover { background: var(--accent); opacity: 1; }
main { flex: 1; min-height: 0; display: flex; border-top: 1px solid var(--line); }
section { display: flex; flex-direction: column; min-width: 0; min-height: 0; }
#left { flex: 0 0 auto; width: 34%; resize: horizontal; overflow: hidden; background: var(--panel);
  border-right: 1px solid var(--line); }
#right { flex: 1; }
nav { display: flex; gap: 6px; align-items: center; padding: 6px 10px; color: var(--faint);
  border-bottom: 1px solid var(--line); }
button, input { font: inherit; color: var(--ink); background: var(--paper); padding: 3px 10px;
  border: 1px solid var(--line); border-radius: 5px; }
input { flex: 1; }
#graph { flex: 1; overflow: auto; cursor: grab; user-select: none; --zoom: 1; }
#graph svg[viewBox] { display: block; margin: 0 auto 16px;
  width: calc(var(--width) * var(--zoom)); }
#graph h3 { position: sticky; left: 0; margin: 0; padding: 4px 12px; font-size: 12px;
  color: var(--faint); }
#graph > svg:first-child { position: absolute; }
.edge { fill: none; stroke: var(--edge); stroke-width: 1.2; marker-end: url(#tip); }
.edge.chosen { stroke: var(--accent); stroke-width: 2.2; }
#tip { fill: var(--edge); }
.node { cursor: pointer; }
.node rect { fill: var(--paper); stroke: var(--edge); }
.node .heat { fill: var(--hot); stroke: none; }
.node text { fill: var(--ink); font-size: 11px; }
.node .title { font-weight: 600; font-size: 11.5px; }
.node .time { text-anchor: end; }
.node .name { font-size: 10px; opacity: .75; }
.input rect, .output rect { fill: color-mix(in srgb, var(--accent) 16%, var(--paper)); }
.control rect { fill: color-mix(in srgb, var(--good) 20%, var(--paper)); }
.view rect, .earlier rect { fill: var(--panel); }
.earlier rect { stroke-dasharray: 4 3; }
.node.chosen rect:first-of-type { stroke: var(--accent); stroke-width: 4; }
.node.hidden { opacity: .3; }
#kernels { flex: 0 1 auto; max-height: 45%; overflow: auto; scroll-padding-top: 28px; }
table { width: 100%; border-collapse: collapse; font-size: 12px;
  font-variant-numeric: tabular-nums; }
th { position: sticky; top: 0; z-index: 1; background: var(--panel); text-align: left;
  cursor: pointer; }
th:nth-child(n+5), th:first-child, .number, .bar { text-align: right; }
th.up::after { content: " ▴"; }
th.down::after { content: " ▾"; }
th, td { padding: 3px 5px; white-space: nowrap; }
td { border-top: 1px solid var(--line); max-width: 13em;
  overflow: hidden; text-overflow: ellipsis; }
/* The end of a long name is what tells it from its neighbours. */
td.source { max-width: 8em; direction: rtl; text-align: left; color: var(--faint); }
tbody tr { cursor: pointer; }
tbody tr:hover { background: var(--panel); }
tbody tr.chosen { background: color-mix(in srgb, var(--accent) 16%, var(--paper)); }
tr.hidden { display: none; }
.bar { position: relative; min-width: 5em; }
.bar i { position: absolute; left: 0; top: 4px; bottom: 4px;
  background: var(--hot); opacity: .55; }
.bar.limit i { background: var(--good); }
.bar span { position: relative; }
#details { flex: 1; overflow: auto; padding: 10px 16px; border-top: 2px solid var(--line); }
h2 { margin: 0 0 6px; font-size: 15px; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 2px 16px; margin: 0; }
dt { color: var(--faint); }
dd { margin: 0; overflow-wrap: anywhere; }
a { color: var(--accent); cursor: pointer; margin-right: 8px; }
pre { margin: 10px 0 0; padding: 10px; overflow-x: auto; background: var(--panel);
  border-radius: 6px; font: 12px/1.45 ui-monospace, monospace; }
@media (max-width: 800px) { main { flex-direction: column; } #left { width: auto; height: 40%; } }
]]

assets.script = [[
const byId = id => document.getElementById(id);
const all = selector => [...document.querySelectorAll(selector)];
const graph = byId("graph"), body = document.querySelector("tbody");
let zoom = 1, isDragging = false;

function choose(id, origin) {
  const details = byId("node" + id);
  if (!details) return;
  all(".chosen").forEach(element => element.classList.remove("chosen"));
  all(`[data-id="${id}"], [data-from="${id}"], [data-to="${id}"]`)
    .forEach(element => element.classList.add("chosen"));
  const parts = [details, byId("loops" + details.dataset.loops)].filter(Boolean);
  byId("details").replaceChildren(...parts.map(part => part.content.cloneNode(true)));
  byId("details").scrollTop = 0;
  if (!origin?.matches(".node:not(.earlier)")) reveal();
  document.querySelector("tr.chosen")?.scrollIntoView({ block: "nearest" });
}

function reveal() {
  document.querySelector(".node.chosen:not(.earlier)")
    ?.scrollIntoView({ block: "center", inline: "center" });
}

function setZoom(next) {
  const x = (graph.scrollLeft + graph.clientWidth / 2) / graph.scrollWidth;
  const y = (graph.scrollTop + graph.clientHeight / 2) / graph.scrollHeight;
  graph.style.setProperty("--zoom", zoom = Math.min(Math.max(next, 0.02), 3));
  graph.scrollTo(x * graph.scrollWidth - graph.clientWidth / 2,
    y * graph.scrollHeight - graph.clientHeight / 2);
}

const fitting = () => (graph.clientWidth - 16) /
  Math.max(...all("svg[viewBox]").map(sheet => sheet.viewBox.baseVal.width));

function sortBy(heading) {
  const column = heading.cellIndex;
  const isDown = heading.className ? heading.className === "up" : column > 3;
  const key = row => row.cells[column].dataset.key ?? row.cells[column].textContent;
  const compare = column === 0 || column > 3 ? (a, b) => a - b : (a, b) => a.localeCompare(b);
  all("th").forEach(other => { other.className = ""; });
  heading.className = isDown ? "down" : "up";
  [...body.rows].sort((a, b) => compare(key(a), key(b)) * (isDown ? -1 : 1))
    .forEach(row => body.append(row));
}

byId("filter").oninput = event => {
  const text = event.target.value.toLowerCase(), hidden = new Set();
  for (const row of body.rows) {
    const words = row.textContent + row.cells[1].title;
    if (!words.toLowerCase().includes(text)) hidden.add(row.dataset.id);
  }
  all("tbody tr, .node")
    .forEach(one => one.classList.toggle("hidden", hidden.has(one.dataset.id)));
};
byId("in").onclick = () => setZoom(zoom * 1.3);
byId("out").onclick = () => setZoom(zoom / 1.3);
byId("fit").onclick = () => setZoom(Math.min(fitting(), 1));
graph.addEventListener("wheel", event => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  setZoom(zoom * (event.deltaY < 0 ? 1.15 : 1 / 1.15));
}, { passive: false });
graph.onmousedown = event => { isDragging = event.target !== graph; };
document.onmouseup = () => { isDragging = false; };
document.onmousemove = event => isDragging && graph.scrollBy(-event.movementX, -event.movementY);
document.onclick = event => {
  const target = event.target.closest("[data-id], th");
  if (target?.matches("th")) sortBy(target);
  else if (target) choose(target.dataset.id, target);
};

setZoom(Math.min(Math.max(fitting(), 0.7), 1));
sortBy(all("th")[4]);
choose(body.rows[0]?.dataset.id ?? 1);
]]

return assets
