// @ts-check
"use strict";

/**
 * @typedef {[text: string, written: string[], read: string[]]} Line
 * @typedef {{missed: boolean, message: string, instruction: string, line: number | null}} Remark
 * @typedef {{value: string, source: number | null, stray: number | null, path: number[], skipped: number,
 *            values: Record<string, string[]>}} Side
 * @typedef {{name: string, reason: string, inputs: [string, string][], sides: Side[]}} Verdict
 * @typedef {{title: string, verdict: Verdict | null, classes: Record<string, string[]>, lines: number[], changes: number, remarks: Remark[], graph: number,
 *            live: Record<string, [number, number][]>, units: Record<string, string[]>}} Stage
 * @typedef {{nodes: [number, number, string][], curves: {path: string, back: boolean, heads: boolean[]}[]}} Drawing
 * @typedef {{name: string, stages: Stage[], rows: (number | null)[][], lines: Line[],
 *            graphs: (Drawing | null)[]}} Passage
 */

const ROWS_IN_A_GROUP = 100;
const FIRST_COLUMNS = 4;
const ZOOM_STEP = 1.25;
const LEGEND =
  "A red frame marks the first value that feeds the difference and that the other side never had. " +
  "A red bar marks where the difference shows, and underlined blocks are those that the run went through.";
const REGISTER = /([%$][\w$-]+)/;

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {{file: string, functions: {name: string, changes: number, verdict: string | null}[]}} */
const index = JSON.parse(byId("index").textContent ?? "");

/** @type {Passage} The function on show. */
let passage;
/** @type {Set<number>} The stages that have a column. */
let shown;
/** @type {HTMLElement[][]} The cell of each line of each stage. */
let cells;
/** @type {number} The stage whose graph and pressure are drawn. */
let focused;
/** @type {string | null} */
let marked = null;
/** How much larger than life the graph is drawn. */
let zoom = 1;

/** @type {(tag: string, className?: string, ...children: (Node | string)[]) => HTMLElement} */
function html(tag, className = "", ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/** @type {(tag: string, attributes: Record<string, string | number>, ...children: (Node | string)[]) => SVGElement} */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, String(value)));
  element.append(...children);
  return element;
}

/** @type {<E extends HTMLElement | SVGElement>(element: E) => E} Lets the keyboard reach what a click acts on. */
function reachable(element) {
  element.setAttribute("tabindex", "0");
  element.setAttribute("role", "button");
  return element;
}

/** @type {(stage: Stage, keys?: string[]) => number[]} How many of these registers are live after each line. */
function pressureOf(stage, keys = Object.values(stage.classes).flat()) {
  const steps = new Array(stage.lines.length + 1).fill(0);
  for (const [start, end] of keys.flatMap((key) => stage.live[key])) {
    steps[start]++;
    steps[end]--;
  }
  let live = 0;
  return stage.lines.map((_, line) => (live += steps[line]));
}

/** @type {(line: Line) => (Node | string)[]} */
function tokens([text, written, read]) {
  const isRegister = (/** @type {string} */ word) => written.includes(word) || read.includes(word);
  return text.split(REGISTER).map((word) => (isRegister(word) ? reachable(html("span", "register", word)) : word));
}

/** @type {(stage: number, row: (number | null)[], earlier: number, pressure: number[]) => HTMLElement} */
function cell(stage, row, earlier, pressure) {
  const [line, earlierLine] = [stage, earlier].map((at) => passage.stages[at].lines[row[at] ?? -1]);
  const change = line === earlierLine ? "" : line === undefined ? "removed" : earlierLine === undefined ? "added" : "changed";
  const element = html("div", `cell ${change}`);
  const number = row[stage];
  if (number !== null) {
    element.append(...tokens(passage.lines[line]));
    element.classList.toggle("label", passage.lines[line][0].startsWith("bb."));
    element.dataset.pressure = String(pressure[number] || "");
    cells[stage][number] = element;
  }
  return element;
}

/** @type {(wanted?: number) => void} Draws a column for each stage on show, and turns to the one that is wanted. */
function drawCode(wanted) {
  const columns = [...shown].sort((a, b) => a - b);
  const pressures = columns.map((stage) => pressureOf(passage.stages[stage]));
  cells = passage.stages.map(() => []);
  const titles = columns.map((stage) => {
    const title = html("button", "", passage.stages[stage].title, ...badge(passage.stages[stage].verdict?.name));
    title.dataset.stage = String(stage);
    title.onclick = () => focusStage(stage);
    return title;
  });
  const code = byId("code");
  code.style.setProperty("--columns", String(columns.length));
  code.replaceChildren(html("div", "titles", ...titles));
  // A column shows what its own pass changed, unless it is only there to be compared with.
  const bases = columns.map((stage, at) => (stage === 0 || (at === 0 && shown.has(stage + 1)) ? stage : stage - 1));
  passage.rows.filter((row) => [...columns, ...bases].some((stage) => row[stage] !== null)).forEach((row, number) => {
    if (number % ROWS_IN_A_GROUP === 0) code.append(html("div", "rows"));
    const drawn = columns.map((stage, at) => cell(stage, row, bases[at], pressures[at]));
    code.lastElementChild?.append(html("div", "row", ...drawn));
  });
  focusStage(columns.find((stage) => stage === wanted) ?? columns.find((stage) => passage.stages[stage].verdict?.name === "differs") ?? columns.at(-1) ?? 0);
  mark(marked);
}

/** @type {(register: string | null) => void} Marks a register's writes, reads and live range in every column. */
function mark(register) {
  marked = register;
  document.querySelectorAll(".live, .written, .read").forEach((old) => old.classList.remove("live", "written", "read"));
  byId("status").textContent = register
    ? `${register}: writes are orange, reads are blue, and a bar marks the lines after which it is live.`
    : "Click a register to follow it. The number beside a line counts the registers that are live after it.";
  if (!register) return;
  const units = Object.assign({}, ...passage.stages.map((stage) => stage.units));
  const overlaps = (/** @type {string} */ other) =>
    other === register || !!units[other]?.some((/** @type {string} */ unit) => units[register]?.includes(unit));
  for (const number of shown) {
    const stage = passage.stages[number];
    for (const [start, end] of (units[register] ?? [register]).flatMap((key) => stage.live[key] ?? [])) {
      cells[number].slice(start, end).forEach((element) => element.classList.add("live"));
    }
    stage.lines.forEach((id, line) => {
      const [, written, read] = passage.lines[id];
      if (![...written, ...read].some(overlaps)) return;
      for (const word of cells[number][line].querySelectorAll(".register")) {
        const name = word.textContent ?? "";
        const writes = written.includes(name) && (!read.includes(name) || isResult(word));
        if (overlaps(name)) word.classList.add(writes ? "written" : "read");
      }
    });
  }
}

/** @type {(word: Element) => boolean} Whether a register stands before the `=` or after a `def`. */
function isResult(word) {
  const front = new Range();
  front.setStart(word.parentNode ?? word, 0);
  front.setEndBefore(word);
  const text = front.toString();
  return /def [a-z -]*$/.test(text.replace("undef ", "")) || (!text.includes(" = ") && !!word.parentNode?.textContent?.includes(" = "));
}

/** @type {(stage: number, line: number) => void} */
function reveal(stage, line) {
  document.querySelector(".found")?.classList.remove("found");
  cells[stage][line]?.classList.add("found");
  cells[stage][line]?.scrollIntoView({ block: "center" });
}

/** @type {(number: number) => string} The name of a stage in a URL. A pass that runs again gets a number. */
function stageName(number) {
  const { title } = passage.stages[number];
  const earlier = passage.stages.slice(0, number).filter((stage) => stage.title === title).length;
  return earlier ? `${title}.${earlier + 1}` : title;
}

/** @type {(number: number) => void} */
function focusStage(number) {
  focused = number;
  const stage = passage.stages[number];
  document.querySelectorAll(".stage-name").forEach((name) => (name.textContent = stage.title));
  for (const title of document.querySelectorAll(".titles button")) {
    title.ariaPressed = String(title.getAttribute("data-stage") === String(number));
  }
  const title = /** @type {HTMLElement | null} */ (document.querySelector(".titles [aria-pressed=true]"));
  if (title) byId("code").scrollLeft = Math.max(0, title.offsetLeft + title.offsetWidth - byId("code").clientWidth);
  const place = { function: passage.name, pass: stageName(number), shown: [...shown].map(stageName).join(",") };
  history.replaceState(null, "", `#${new URLSearchParams(place)}`);
  const classes = Object.entries(stage.classes).map(([name, keys]) => pressureChart(name, pressureOf(stage, keys)));
  byId("pressure").replaceChildren(...(classes.length ? classes : ["Nothing is live."]));
  drawVerdict(number);
  drawGraph(stage, passage.graphs[stage.graph]);
}

/** @type {(name: string, pressure: number[]) => HTMLElement} */
function pressureChart(name, pressure) {
  const peak = pressure.reduce((a, b) => Math.max(a, b), 0);
  const outline = pressure.map((live, line) => `V${peak - live}H${line + 1}`).join("");
  const box = { viewBox: `0 0 ${pressure.length || 1} ${peak || 1}`, preserveAspectRatio: "none" };
  const chart = svg("svg", box, svg("path", { d: `M0 ${peak}${outline}V${peak}Z` }));
  chart.onclick = (event) => reveal(focused, Math.floor((event.offsetX / chart.clientWidth) * pressure.length));
  return html("div", "", chart, `${name}: at most ${peak} live.`);
}

/** @type {(verdict: string | null | undefined) => (Node | string)[]} */
function badge(verdict) {
  return verdict ? [" ", html("span", `badge ${verdict}`, verdict)] : [];
}

/** @type {(number: number) => void} Words the verdict on a stage, and lays its counterexample over the code. */
function drawVerdict(number) {
  document.querySelectorAll(".value").forEach((old) => old.remove());
  document.querySelectorAll(".taken, .stray, .culprit").forEach((old) => old.classList.remove("taken", "stray", "culprit"));
  const { title, verdict } = passage.stages[number];
  if (!verdict) return byId("verdict").replaceChildren();
  const inputs = verdict.inputs.map(([name, value]) => `${name} = ${value}`).join(", ") || "any";
  const reason = verdict.name === "differs" ? `in ${verdict.reason}` : verdict.reason;
  byId("verdict").replaceChildren(html("p", "", html("b", "", title), ...badge(verdict.name), ` ${reason}`));
  if (verdict.sides.length) byId("verdict").append(html("p", "input", `Input: ${inputs}`));
  verdict.sides.forEach((side, at) => {
    // A hidden stage that changed nothing has the lines of the one before it.
    let stage = number - 1 + at;
    while (!at && !shown.has(stage) && stage > 0 && passage.stages[stage].changes === 0) stage--;
    const label = (/** @type {number} */ line) => passage.lines[passage.stages[stage].lines[line]][0].match(/^bb\.\d+/)?.[0];
    const path = side.path.length ? `, by way of ${side.skipped ? "… " : ""}${side.path.map(label).join(" → ")}` : "";
    const summary = reachable(html("p", "side", `${at ? "After" : "Before"}: ${side.value}${path}`));
    summary.onclick = () => reveal(stage, side.stray ?? side.source ?? -1);
    byId("verdict").append(summary);
    side.path.forEach((line) => cells[stage][line]?.classList.add("taken"));
    Object.entries(side.values).forEach(([line, values]) => cells[stage][Number(line)]?.append(html("span", "value", values.join(" "))));
    cells[stage][side.source ?? -1]?.classList.add("culprit");
    if (at) cells[stage][side.stray ?? side.source ?? -1]?.classList.add("stray");
  });
  if (verdict.sides.length) byId("verdict").append(html("div", "legend", LEGEND));
}

/** @type {(stage: Stage, drawing: Drawing | null) => void} */
function drawGraph(stage, drawing) {
  if (!drawing) return byId("graph").replaceChildren(stage.lines.length ? "Too large to draw." : "No blocks.");
  const head = { id: "head", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 7, markerHeight: 7 };
  const picture = svg("svg", {}, svg("marker", { ...head, orient: "auto-start-reverse" }, svg("path", { d: "M0 0L8 4L0 8Z" })));
  for (const { path, back, heads } of drawing.curves) {
    const [start, end] = heads.map((has) => (has ? "url(#head)" : "none"));
    picture.append(svg("path", { d: path, class: back ? "back" : "", "marker-start": start, "marker-end": end }));
  }
  for (const [x, y, label] of drawing.nodes) {
    const box = svg("rect", { x: x - 30, y: y - 12, width: 60, height: 24, rx: 4 });
    const node = reachable(svg("g", {}, box, svg("text", { x, y }, label)));
    node.onclick = () => reveal(focused, stage.lines.findIndex((id) => passage.lines[id][0].match(/^bb\.\d+/)?.[0] === label));
    picture.append(node);
  }
  byId("graph").replaceChildren(picture);
  const { x, y, width, height } = /** @type {SVGSVGElement} */ (picture).getBBox();
  picture.setAttribute("viewBox", `${x - 4} ${y - 4} ${width + 8} ${height + 8}`);
  picture.style.width = `${(width + 8) * zoom}px`;
}

function drawRemarks() {
  const items = passage.stages.flatMap((stage, number) =>
    stage.remarks.map(({ missed, message, instruction, line }) => {
      const item = html("li", missed ? "missed" : "", html("b", "", stage.title), ` ${message}`, html("code", "", instruction));
      reachable(item).title = instruction;
      // A hidden stage in between changed nothing, unless the reader hid it.
      item.onclick = () => reveal(Math.max(0, ...[...shown].filter((earlier) => earlier < number)), line ?? -1);
      return item;
    }),
  );
  byId("remarks").replaceChildren(items.length ? "" : "None.");
  items.forEach((item) => byId("remarks").append(item));
}

function showFunction() {
  const firstWrong = index.functions.findIndex(({ verdict }) => verdict === "differs");
  const fallback = firstWrong >= 0 ? firstWrong : Math.max(0, index.functions.findIndex(({ changes }) => changes > 0));
  if (!index.functions.length) return;
  const place = new URLSearchParams(location.hash.slice(1));
  // Pages used to number their functions.
  const wanted = place.get("function") ?? location.hash.slice(1);
  const named = index.functions.findIndex(({ name }, at) => (place.has("function") ? name : String(at)) === wanted);
  const number = named >= 0 ? named : fallback;
  byId("notice").textContent = wanted && named < 0 ? `This file has no function ${wanted}.` : "";
  passage = JSON.parse(byId(`function-${number}`).textContent ?? "");
  const guilty = passage.stages.findIndex(({ verdict }) => verdict?.name === "differs");
  const changed = [...passage.stages.keys()].filter((stage) => stage === 0 || passage.stages[stage].changes > 0);
  shown = new Set(guilty > 0 ? [guilty - 1, guilty] : changed.slice(0, FIRST_COLUMNS));
  const stageNames = [...passage.stages.keys()].map(stageName);
  const asked = [place.get("pass"), ...(place.get("shown")?.split(",") ?? [])].map((name) => stageNames.indexOf(name ?? ""));
  if (asked.some((stage) => stage >= 0)) shown = new Set(asked.filter((stage) => stage >= 0));
  marked = null;
  byId("name").textContent = passage.name;
  links.forEach((link, at) => (link.ariaCurrent = String(at === number)));
  links[number].scrollIntoView({ block: "nearest" });
  const switches = passage.stages.map(({ title, changes, verdict }, stage) => {
    const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: shown.has(stage) });
    box.onchange = () => {
      box.checked ? shown.add(stage) : shown.delete(stage);
      drawCode(box.checked ? stage : focused);
    };
    return html("label", "", box, stage === 0 ? title : `${title} (${changes || "no"} changed)`, ...badge(verdict?.name));
  });
  byId("stages").replaceChildren(...switches);
  byId("code").scrollTo(0, 0);
  drawCode(asked[0]);
  drawRemarks();
  document.querySelector(".stray")?.scrollIntoView({ block: "center" });
}

const links = index.functions.map(({ name, changes, verdict }) => {
  const link = html("a", "", html("span", "", name), ...badge(verdict === "proved" ? null : verdict), html("small", "", String(changes || "")));
  byId("functions").append(html("li", "", Object.assign(link, { href: `#${new URLSearchParams({ function: name })}`, title: name })));
  return link;
});
byId("filter").oninput = (event) => {
  const wanted = /** @type {HTMLInputElement} */ (event.target).value.toLowerCase();
  links.forEach((link) => link.parentElement?.toggleAttribute("hidden", !link.title.toLowerCase().includes(wanted)));
};
byId("code").onclick = (event) => {
  const word = /** @type {HTMLElement} */ (event.target);
  if (word.classList.contains("register")) mark(word.textContent === marked ? null : word.textContent);
};
addEventListener("keydown", (event) => {
  const target = /** @type {Element} */ (event.target);
  if (!["Enter", " "].includes(event.key) || target.getAttribute("role") !== "button") return;
  event.preventDefault();
  target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
});
for (const [id, factor] of Object.entries({ "zoom-in": ZOOM_STEP, "zoom-out": 1 / ZOOM_STEP })) {
  byId(id).onclick = () => {
    zoom *= factor;
    focusStage(focused);
  };
}
document.title = `${index.file} - mi-driver view`;
addEventListener("hashchange", showFunction);
showFunction();
