// Reads the page as it opens.
report({
  name: document.querySelector("#name").textContent,
  columns: texts(all(".titles button")),
  verdict: texts(all("#verdict p")),
  values: texts(all(".value")),
  first: texts(all(".stray")),
  legends: all(".legend").length,
  taken: texts(all(".taken")),
});
