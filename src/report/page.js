
// Shows the values under the pointer. The charts need no script.
const readout = document.createElement("div");
readout.className = "readout";

function addLine(text, className) {
  readout.append(Object.assign(document.createElement("div"), { textContent: text, className }));
}

function nearest(readings, x) {
  return readings.reduce((a, b) => (Math.abs(b.x - x) < Math.abs(a.x - x) ? b : a));
}

for (const svg of document.querySelectorAll("svg")) {
  const cursor = svg.querySelector(".cursor");
  const all = [...svg.querySelectorAll(".series")].map((series) => ({
    name: series.dataset.name,
    colour: series.classList[1],
    readings: series.dataset.readings.split("\n").map((line) => {
      const [x, place, value] = line.split("\t");
      return { x: Number(x), place, value };
    }),
  }));
  svg.addEventListener("pointermove", (event) => {
    const box = svg.getBoundingClientRect();
    const x = ((event.clientX - box.left) * svg.viewBox.baseVal.width) / box.width;
    const chosen = nearest(all.map((series) => nearest(series.readings, x)), x);
    readout.replaceChildren();
    addLine(chosen.place, "plain");
    for (const series of all) {
      const reading = nearest(series.readings, chosen.x);
      if (reading.x === chosen.x) addLine(`${series.name}: ${reading.value}`, `key ${series.colour}`);
    }
    document.body.append(readout);
    const fits = event.clientX + 28 + readout.offsetWidth < innerWidth;
    readout.style.left = `${fits ? event.clientX + 14 : Math.max(event.clientX - 14 - readout.offsetWidth, 0)}px`;
    readout.style.top = `${Math.min(event.clientY + 14, innerHeight - readout.offsetHeight - 4)}px`;
    cursor.setAttribute("transform", `translate(${chosen.x})`);
    cursor.setAttribute("visibility", "visible");
  });
  svg.addEventListener("pointerleave", () => {
    readout.remove();
    cursor.setAttribute("visibility", "hidden");
  });
}
