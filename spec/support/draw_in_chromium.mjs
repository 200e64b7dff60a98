// node draw_in_chromium.mjs FOLDER SCREENSHOT
// Serves the web example on the loopback address, draws digits on it with Chromium's mouse, and
// prints what the page answers. Chromium is driven through a pipe, by its DevTools protocol.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { extname, join } from "node:path";

const [folder, screenshot] = process.argv.slice(2);
const TYPES = { ".html": "text/html", ".mjs": "text/javascript", ".wasm": "application/wasm" };
const DRAWINGS = [
  [[70, 50], [210, 50], [120, 240]],
  [[140, 40], [80, 90], [80, 190], [140, 240], [200, 190], [200, 90], [140, 40]],
  [[80, 90], [105, 50], [170, 45], [200, 90], [80, 235], [205, 235]],
];

const server = createServer((request, response) => {
  const name = request.url.slice(1) || "index.html";
  if (!readdirSync(folder).includes(name)) return response.writeHead(404).end();
  response.writeHead(200, { "Content-Type": TYPES[extname(name)] });
  response.end(readFileSync(join(folder, name)));
}).listen(0, "127.0.0.1");
await once(server, "listening");

// Chromium's own sandbox cannot start as root. It may look up no name, so it stays on this machine.
const browser = spawn("chromium", [
  "--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-background-networking",
  "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
  `--user-data-dir=${mkdtempSync(`${screenshot}-profile`)}`, "about:blank",
], { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });
process.on("exit", () => browser.kill());

const waiting = [];
let received = "", sessionId;
browser.stdio[4].on("data", (chunk) => {
  const messages = (received + chunk).split("\0");
  received = messages.pop();
  for (const message of messages.map((text) => JSON.parse(text))) {
    if (message.error || message.method === "Runtime.exceptionThrown") {
      throw new Error(JSON.stringify(message));
    }
    waiting[message.id]?.(message.result);
  }
});

function send(method, params = {}) {
  return new Promise((resolve) => {
    const id = waiting.push(resolve) - 1;
    browser.stdio[3].write(`${JSON.stringify({ id, method, params, sessionId })}\0`);
  });
}

async function evaluate(expression) {
  return (await send("Runtime.evaluate", { expression, returnByValue: true })).result.value;
}

const readAnswer = () => evaluate("document.getElementById('answer')?.textContent");

async function drag(id, points) {
  const box = await evaluate(`document.getElementById('${id}').getBoundingClientRect().toJSON()`);
  const act = (type, [x, y]) => send("Input.dispatchMouseEvent",
    { type, x: box.x + x, y: box.y + y, button: "left", buttons: 1, clickCount: 1 });
  await act("mousePressed", points[0]);
  for (const point of points.slice(1)) await act("mouseMoved", point);
  await act("mouseReleased", points.at(-1));
}

const { targetId } = await send("Target.createTarget", { url: "about:blank" });
({ sessionId } = await send("Target.attachToTarget", { targetId, flatten: true }));
await send("Runtime.enable");
await send("Emulation.setDeviceMetricsOverride",
  { width: 640, height: 520, deviceScaleFactor: 1, mobile: false });
await send("Page.navigate", { url: `http://127.0.0.1:${server.address().port}/` });
while (await readAnswer() !== "Ready.") await new Promise((resolve) => setTimeout(resolve, 50));
for (const points of DRAWINGS) {
  await drag("clear", [[5, 5]]);
  await drag("paper", points);
  console.log(await readAnswer());
}
writeFileSync(screenshot, Buffer.from((await send("Page.captureScreenshot")).data, "base64"));
sessionId = undefined;
send("Browser.close");
await once(browser, "exit");
server.close();
