// What the probes share. They leave what they see in an element called "findings".
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (elements) => elements.map((element) => element.textContent.trim());
function report(findings) {
  const element = Object.assign(document.createElement("script"), { type: "application/json", id: "findings" });
  element.textContent = JSON.stringify(findings).replaceAll("<", "\\u003c");
  document.body.append(element);
}
