// Uses the page as a person would.
{
  const findings = { listed: all("#functions li").length };

  const filter = document.querySelector("#filter");
  filter.value = "IMG";
  filter.dispatchEvent(new Event("input"));
  findings.filtered = all("#functions li:not([hidden])").length;

  addEventListener("hashchange", () => {
    const input = ".row > .cell:first-child";
    all(`${input} .register`).find((word) => word.textContent === "%2").click();
    document.querySelector(".titles button").click();
    Object.assign(findings, {
      name: document.querySelector("#name").textContent,
      injected: all("img, #code b").length,
      columns: texts(all(".titles button")),
      assembly: texts(all(input)).find((line) => line.startsWith("INLINEASM")),
      written: texts(all(`${input}:has(.written)`)),
      read: texts(all(`${input}:has(.read)`)),
      live: texts(all(`${input}.live`)).map((line) => line.split(" ")[0]),
      blocks: texts(all("#graph text")).sort(),
      backEdges: all("#graph .back").length,
      pressure: texts(all("#pressure > div")),
      marks: [".added", ".changed", ".removed"].filter((mark) => all(mark).length > 0),
    });
    report(findings);
  });
  document.querySelector("#functions li:not([hidden]) a").click();
}
