// Names the mark nearest to the pointer, and lets a legend hide its series.
{
  const REACH = 24; // Pixels: a finger is that far off.
  const tip = element("div", { className: "tip", role: "tooltip", hidden: true });
  const ring = document.createElementNS("http://www.w3.org/2000/svg", "circle");
  ring.setAttribute("class", "ring");
  ring.setAttribute("r", 5);
  document.body.append(tip);

  const forget = () => {
    tip.hidden = true;
    ring.remove();
  };

  const name = (svg, marks, event) => {
    const screen = svg.getScreenCTM();
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(screen.inverse());
    let [nearest, least] = [null, REACH / screen.a];
    for (const mark of marks) {
      const distance = Math.hypot(mark.x - at.x, mark.y - at.y);
      if (distance < least) [nearest, least] = [mark, distance];
    }
    if (!nearest) return forget();
    const covered = marks.filter((m) => Math.hypot(m.x - nearest.x, m.y - nearest.y) < 0.5);
    const names = [...new Set([nearest, ...covered].map((mark) => mark.name))];
    const more = names.length > 3 ? [`and ${names.length - 3} more here`] : [];
    tip.textContent = [...names.slice(0, 3), ...more].join("\n\n");
    tip.hidden = false;
    ring.setAttribute("cx", nearest.x);
    ring.setAttribute("cy", nearest.y);
    svg.append(ring);
    const spot = new DOMPoint(nearest.x, nearest.y).matrixTransform(screen);
    const room = document.documentElement.clientWidth - tip.offsetWidth - 4;
    const above = spot.y - tip.offsetHeight - 14;
    tip.style.left = `${scrollX + Math.max(4, Math.min(spot.x - tip.offsetWidth / 2, room))}px`;
    tip.style.top = `${scrollY + (above > 0 ? above : spot.y + 14)}px`;
  };

  const addSwitch = (svg, key, hidden) => {
    const series = key.dataset.key;
    const toggle = () => {
      const off = !hidden.delete(series) && Boolean(hidden.add(series));
      key.setAttribute("aria-pressed", !off);
      for (const part of svg.querySelectorAll(`[data-series="${series}"]`)) {
        part.classList.toggle("off", off);
      }
      forget();
    };
    key.setAttribute("role", "button");
    key.setAttribute("tabindex", 0);
    key.setAttribute("aria-pressed", true);
    key.addEventListener("click", toggle);
    key.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      toggle();
    });
  };

  for (const plot of document.querySelectorAll(".plot")) {
    const svg = plot.querySelector("svg");
    const listed = JSON.parse(svg.querySelector(".marks")?.textContent ?? "[]");
    const marks = listed.map(([x, y, series, name]) => ({ x, y, series, name }));
    const hidden = new Set();
    const point = (event) => name(svg, marks.filter((mark) => !hidden.has(mark.series)), event);
    svg.addEventListener("pointermove", point);
    svg.addEventListener("pointerdown", point);
    svg.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && forget());
    plot.addEventListener("scroll", forget);
    for (const key of svg.querySelectorAll("[data-key]")) addSwitch(svg, key, hidden);

    plot.classList.add("fitted");
    const fit = element("button", { className: "fit", textContent: "Enlarge" });
    fit.addEventListener("click", () => {
      fit.textContent = plot.classList.toggle("fitted") ? "Enlarge" : "Fit the screen";
    });
    plot.before(fit);
  }
  document.addEventListener("pointerdown", (event) => event.target.closest(".plot") || forget());

  const hint = " Point at a mark for its name; pick a name in a legend to hide its series.";
  document.querySelector("figcaption")?.append(element("span", { className: "hint", textContent: hint }));
}
