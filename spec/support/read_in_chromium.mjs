// node read_in_chromium.mjs FOLDER
// Opens a page with WebGPU on SwiftShader, and prints its element "answer" once that has any text.
import { mkdtempSync } from "node:fs";
import { open } from "./chromium.mjs";

const folder = process.argv[2];
const page = await open(folder, mkdtempSync(`${folder}/profile`),
  ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"]);
console.log(await page.waitFor("document.getElementById('answer')?.textContent"));
await page.close();
