// Reads the digit that is being drawn, with a model that was exported as WebAssembly.
import load from "./digits.mjs";

// The model learned from digits of about this size, in the middle of small sheets of grey paper.
const SIDE = 16, DIGIT_HEIGHT = 10.5, DIGIT_WIDTH = 8, PEN_WIDTH = 1.3, PAPER = 0.15;

const model = await load();
const paper = document.getElementById("paper").getContext("2d");
const sheet = new OffscreenCanvas(SIDE, SIDE).getContext("2d", { willReadFrequently: true });
const answer = document.getElementById("answer");
const meters = Array.from({ length: 10 }, (_, digit) => {
  const label = document.getElementById("odds").appendChild(document.createElement("label"));
  label.append(digit, document.createElement("meter"));
  return label.lastChild;
});
let strokes = [];

function paint(context, width, place) {
  context.reset();
  Object.assign(context, { lineWidth: width, lineCap: "round", lineJoin: "round" });
  for (const stroke of strokes) {
    context.moveTo(...place(stroke[0]));
    for (const point of stroke) context.lineTo(...place(point));
  }
  context.stroke();
}

// The middle and the length of the drawing along an axis.
function span(axis) {
  const places = strokes.flat().map((point) => point[axis]);
  const low = Math.min(...places), high = Math.max(...places);
  return [(low + high) / 2, Math.max(high - low, 1)];
}

function readPixels() {
  const [middleX, width] = span(0), [middleY, height] = span(1);
  const scale = Math.min(DIGIT_HEIGHT / height, DIGIT_WIDTH / width);
  paint(sheet, PEN_WIDTH, ([x, y]) =>
    [SIDE / 2 + (x - middleX) * scale, SIDE / 2 + (y - middleY) * scale]);
  const { data } = sheet.getImageData(0, 0, SIDE, SIDE);
  return Float32Array.from({ length: SIDE * SIDE },
    (_, pixel) => Math.min(1, PAPER + data[4 * pixel + 3] / 255));
}

function update() {
  paint(paper, 14, (point) => point);
  const { probabilities } = strokes.length > 0 ? model.run({ pixels: readPixels() }) : {};
  meters.forEach((meter, digit) => { meter.value = probabilities?.[digit] ?? 0; });
  answer.textContent = probabilities
    ? `That is a ${probabilities.indexOf(Math.max(...probabilities))}.`
    : "Ready.";
}

paper.canvas.addEventListener("pointerdown", (event) => {
  strokes.push([[event.offsetX, event.offsetY]]);
  update();
});
paper.canvas.addEventListener("pointermove", (event) => {
  if (!event.buttons || strokes.length === 0) return;
  strokes.at(-1).push([event.offsetX, event.offsetY]);
  update();
});
document.getElementById("clear").addEventListener("click", () => {
  strokes = [];
  update();
});
update();
