// A headless Chromium, driven through a pipe by its DevTools protocol.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { extname, join } from "node:path";

const TYPES = { ".html": "text/html", ".mjs": "text/javascript", ".wasm": "application/wasm" };

async function serve(folder) {
  const server = createServer((request, response) => {
    const name = request.url.slice(1) || "index.html";
    if (!readdirSync(folder).includes(name)) return response.writeHead(404).end();
    response.writeHead(200, { "Content-Type": TYPES[extname(name)] ?? "text/plain" });
    response.end(readFileSync(join(folder, name)));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return server;
}

// Chromium's own sandbox cannot start as root. It may look up no name, so it stays on this machine.
function start(profile, flags) {
  const browser = spawn("chromium", [
    "--headless", "--remote-debugging-pipe", "--disable-background-networking", ...flags,
    "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
    `--user-data-dir=${profile}`, "about:blank",
  ], { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });
  process.on("exit", () => browser.kill());
  return browser;
}

// Gives a function that sends a command, and resolves to its result.
function connect(browser) {
  const waiting = [];
  let received = "";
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
  return (method, params = {}, sessionId = undefined) => new Promise((resolve) => {
    const id = waiting.push(resolve) - 1;
    browser.stdio[3].write(`${JSON.stringify({ id, method, params, sessionId })}\0`);
  });
}

// Serves the folder on the loopback address, and starts to load its index.html.
export async function open(folder, profile, flags) {
  const server = await serve(folder), browser = start(profile, flags), command = connect(browser);
  const { targetId } = await command("Target.createTarget", { url: "about:blank" });
  const { sessionId } = await command("Target.attachToTarget", { targetId, flatten: true });
  const send = (method, params) => command(method, params, sessionId);
  await send("Runtime.enable");
  await send("Emulation.setDeviceMetricsOverride",
    { width: 640, height: 520, deviceScaleFactor: 1, mobile: false });
  await send("Page.navigate", { url: `http://127.0.0.1:${server.address().port}/` });

  async function evaluate(expression) {
    return (await send("Runtime.evaluate", { expression, returnByValue: true })).result.value;
  }

  // Gives the expression's first true value.
  async function waitFor(expression) {
    while (!await evaluate(expression)) await new Promise((resolve) => setTimeout(resolve, 50));
    return evaluate(expression);
  }

  async function close() {
    command("Browser.close");
    await once(browser, "exit");
    server.close();
  }

  return { send, evaluate, waitFor, close };
}
