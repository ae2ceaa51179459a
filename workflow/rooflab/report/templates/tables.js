// Lets every table with a head sort and filter, folds the long ones, and fits each to the page.
{
  const FOLDED = 25;
  const STEP = 1000;
  const FILTERED_FROM = 8;
  const alphabet = new Intl.Collator("en", { numeric: true });

  const texts = (row) =>
    [...row.cells].flatMap((cell) => [cell.textContent.trim(), ...Array(cell.colSpan - 1).fill("")]);

  // Numbers come before words, and empty cells last, in either direction.
  const sorted = (rows, column, direction) =>
    rows
      .map((row) => ({ row, text: row.cells[column] ?? "", value: amount(row.cells[column] ?? "") }))
      .sort((a, b) => !a.text - !b.text || isNaN(a.value) - isNaN(b.value)
        || direction * (a.value - b.value || alphabet.compare(a.text, b.text)))
      .map(({ row }) => row);

  // A table that is too wide wraps its text. If that is not enough, each row becomes a card.
  const fit = (table) => {
    table.classList.remove("wrapped", "stacked");
    const room = table.parentElement.clientWidth + 1;
    if (table.offsetWidth > room) table.classList.add("wrapped");
    if (table.offsetWidth > room) table.classList.replace("wrapped", "stacked");
  };

  const enliven = (table) => {
    const [head, body] = [[...table.tHead.rows].at(-1), table.tBodies[0]];
    const headings = texts(head);
    const classes = [...head.cells].map((cell) => cell.className);
    // The rows of a long table come as data, and become elements only when they are shown.
    const more = JSON.parse(table.querySelector(".more-rows")?.textContent ?? "[]");
    let rows = [...[...body.rows].map((node) => ({ node, cells: texts(node) })), ...more.map((cells) => ({ cells }))];
    const nodeOf = (row) => {
      if (!row.node) {
        row.node = element("tr");
        row.node.append(...row.cells.map((textContent, n) => element("td", { textContent, className: classes[n] })));
      }
      let column = 0;
      for (const cell of row.node.cells) {
        cell.dataset.heading = headings[column];
        column += cell.colSpan;
      }
      return row.node;
    };
    // With autocomplete, going back to the page would restore the text but not the rows.
    const filter = element("input", { type: "search", ariaLabel: "Filter the rows", autocomplete: "off",
      placeholder: "Filter: a word, n>=512, time<2 ms" });
    const count = element("span", { ariaLive: "polite" });
    const unfold = element("button");
    let most = rows.length < FILTERED_FROM ? Infinity : FOLDED;

    const matching = () => {
      try {
        const test = rowFilter(filter.value, headings, rows.map((row) => row.cells));
        return [rows.filter((row) => test(row.cells)), ""];
      } catch (error) {
        return [[], `The filter was not understood: ${error.message}.`];
      }
    };

    const show = (limit = most) => {
      const [found, problem] = matching();
      body.replaceChildren(...found.slice(0, limit).map(nodeOf));
      const first = found.length > limit ? `The first ${limit} of ` : "";
      const of = filter.value.trim() ? ` that match "${filter.value.trim()}", of ${rows.length}` : "";
      count.textContent = problem || `${first}${found.length} row${found.length === 1 ? "" : "s"}${of}`;
      count.classList.toggle("failed", Boolean(problem));
      filter.ariaInvalid = Boolean(problem);
      unfold.hidden = found.length <= limit;
      unfold.textContent = found.length <= limit + STEP ? "Show all" : `Show ${STEP} more`;
      fit(table);
    };

    let column = 0;
    for (const cell of rows.length > 1 ? head.cells : []) {
      const own = column;
      column += cell.colSpan;
      const button = element("button");
      button.append(...cell.childNodes);
      cell.append(button);
      cell.addEventListener("click", () => {
        const direction = cell.ariaSort === "ascending" ? -1 : 1;
        for (const other of head.cells) other.ariaSort = null;
        cell.ariaSort = direction > 0 ? "ascending" : "descending";
        rows = sorted(rows, own, direction);
        show();
      });
    }
    if (rows.length >= FILTERED_FROM) {
      const controls = element("div", { className: "controls" });
      controls.append(filter, count, unfold);
      (table.closest(".scroll") ?? table).before(controls);
    }
    filter.addEventListener("input", () => show());
    unfold.addEventListener("click", () => show((most += STEP)));
    // Paper cannot be unfolded, so it gets every row that matches.
    addEventListener("beforeprint", () => {
      const section = table.closest("details:not([open])");
      section?.toggleAttribute("open", true);
      show(Infinity);
      addEventListener("afterprint", () => (section?.toggleAttribute("open", false), show()), { once: true });
    });
    addEventListener("resize", () => fit(table));
    table.closest("details")?.addEventListener("toggle", () => fit(table));
    show();
  };

  for (const table of document.querySelectorAll("table")) {
    if (table.tHead && table.tBodies[0]) enliven(table);
  }
}
