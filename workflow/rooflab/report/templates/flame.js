
// A click on a box of a flame graph widens it, with all that it calls. A second click goes back.
for (const graph of document.querySelectorAll(".flame")) {
  const boxes = [...graph.children].map((box) => ({
    box, left: parseFloat(box.style.left), width: parseFloat(box.style.width),
  }));
  let focus = null;
  const zoom = (chosen) => {
    focus = chosen === focus ? null : chosen;
    const { left, width } = focus ?? { left: 0, width: 100 };
    for (const each of boxes) {
      const start = Math.max(each.left, left), end = Math.min(each.left + each.width, left + width);
      each.box.hidden = end - start < 0.01;
      each.box.style.left = `${(100 * (start - left)) / width}%`;
      each.box.style.width = `${(100 * (end - start)) / width}%`;
    }
  };
  for (const each of boxes) each.box.addEventListener("click", () => zoom(each));
}
