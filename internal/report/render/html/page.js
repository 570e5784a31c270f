"use strict";
for (const figure of document.querySelectorAll(".timeline")) {
  const { columns, seconds, start, clock } = figure.dataset;
  const [cursor, readout] = ["cursor", "readout"].map(name => figure.appendChild(Object.assign(document.createElement("div"), { className: name, hidden: true })));
  // "a*3|b" is a, a, a and b.
  const unpacked = new Map();
  const valueAt = (element, column) => {
    if (!unpacked.has(element)) {
      unpacked.set(element, element.dataset.values.split("|").flatMap(run => Array(Number(run.split("*")[1] ?? 1)).fill(run.split("*")[0])));
    }
    return unpacked.get(element)[column];
  };
  const timeAt = column => {
    const after = column / columns * seconds;
    if (!clock) {
      const [size, unit] = seconds < 3 ? [1e-3, "ms"] : seconds < 600 ? [1, "s"] : seconds < 36e3 ? [60, "min"] : [3600, "h"];
      return `${Number((after / size).toPrecision(4))} ${unit}`;
    }
    const stamp = new Date(Number(start) + 1000 * after).toISOString();
    return (clock === "date" ? `${stamp.slice(0, 10)} ` : "") + stamp.slice(11, 19);
  };
  const row = (name, value) => {
    const line = document.createElement("div");
    line.append(Object.assign(document.createElement("span"), { textContent: name }), " ", Object.assign(document.createElement("b"), { textContent: value }));
    return line;
  };
  let shown = 0;
  const show = (column, y) => {
    shown = Math.max(0, Math.min(columns - 1, column));
    const rows = [row(timeAt(shown), valueAt(figure, shown) || "no sample")];
    for (const line of figure.querySelectorAll(".plot [data-values]")) {
      if (valueAt(line, shown)) rows.push(row(line.dataset.name, valueAt(line, shown) + line.dataset.unit));
    }
    readout.replaceChildren(...rows);
    cursor.hidden = readout.hidden = false;
    const x = (shown + 0.5) / columns * figure.clientWidth;
    cursor.style.left = `${x}px`;
    readout.style.left = `${Math.max(0, x > figure.clientWidth / 2 ? x - 12 - readout.offsetWidth : Math.min(x + 12, figure.clientWidth - readout.offsetWidth))}px`;
    readout.style.top = `${Math.max(0, Math.min(y, figure.clientHeight - readout.offsetHeight))}px`;
  };
  const follow = event => {
    const box = figure.getBoundingClientRect();
    show(Math.floor((event.clientX - box.left) / box.width * columns), event.clientY - box.top);
  };
  const hide = () => { cursor.hidden = readout.hidden = true; };
  figure.tabIndex = 0;
  figure.addEventListener("pointermove", follow);
  figure.addEventListener("pointerdown", follow);
  figure.addEventListener("pointerleave", event => event.pointerType === "touch" || hide());
  figure.addEventListener("blur", hide);
  figure.addEventListener("keydown", event => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) show(shown + step * (event.shiftKey ? 10 : 1), 0);
  });
}
