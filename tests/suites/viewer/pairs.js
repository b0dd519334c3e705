// Reads what stands side by side.
report(all(".row").map((row) => texts([...row.querySelectorAll(".cell")])));
