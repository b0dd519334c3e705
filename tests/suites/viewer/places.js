// Moves about a page with many passes and a large graph, by mouse, by keyboard and by URL.
{
  const findings = { notice: document.querySelector("#notice").textContent };
  const pressed = () => document.querySelector(".titles [aria-pressed=true]");
  const press = (element) => element.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));

  all("#stages input").at(-1).click();
  const [column, code] = [pressed(), document.querySelector("#code")].map((it) => it.getBoundingClientRect());
  findings.ticked = texts([pressed()])[0].split(" ")[0];
  findings.isInView = column.left >= code.left - 1 && column.right <= code.right + 1;
  findings.hasRoom = code.width >= Math.min(innerWidth, 900) * 0.4 && code.height > 100;
  findings.marks = all(".row > .cell:last-child:is(.added, .changed, .removed)").length;
  findings.url = location.hash;

  const register = all(".register").find((word) => word.textContent === "$x8");
  press(register);
  findings.marked = [...new Set(texts(all(".written, .read")))].sort();
  findings.unreachable = all(".register, #graph g").filter((element) => element.tabIndex < 0).length;
  findings.pressure = texts(all("#pressure > div"))[0];

  const labelHeight = () => document.querySelector("#graph text").getBoundingClientRect().height;
  const height = labelHeight();
  document.querySelector("#zoom-in").click();
  findings.isReadable = height >= 11 && labelHeight() > height;
  press(all("#graph g").at(-1));
  findings.found = all(".found").length;
  report(findings);
}
