// node draw_in_chromium.mjs FOLDER SCREENSHOT
// Draws digits on the web example with Chromium's mouse, and prints what the page answers.
import { mkdtempSync, writeFileSync } from "node:fs";
import { open } from "./chromium.mjs";

const [folder, screenshot] = process.argv.slice(2);
const ANSWER = "document.getElementById('answer')?.textContent";
const DRAWINGS = [
  [[70, 50], [210, 50], [120, 240]],
  [[140, 40], [80, 90], [80, 190], [140, 240], [200, 190], [200, 90], [140, 40]],
  [[80, 90], [105, 50], [170, 45], [200, 90], [80, 235], [205, 235]],
];

const { send, evaluate, waitFor, close } =
  await open(folder, mkdtempSync(`${screenshot}-profile`), ["--disable-gpu"]);

async function drag(id, points) {
  const box = await evaluate(`document.getElementById('${id}').getBoundingClientRect().toJSON()`);
  const act = (type, [x, y]) => send("Input.dispatchMouseEvent",
    { type, x: box.x + x, y: box.y + y, button: "left", buttons: 1, clickCount: 1 });
  await act("mousePressed", points[0]);
  for (const point of points.slice(1)) await act("mouseMoved", point);
  await act("mouseReleased", points.at(-1));
}

await waitFor(`${ANSWER} === "Ready."`);
for (const points of DRAWINGS) {
  await drag("clear", [[5, 5]]);
  await drag("paper", points);
  console.log(await evaluate(ANSWER));
}
writeFileSync(screenshot, Buffer.from((await send("Page.captureScreenshot")).data, "base64"));
await close();
