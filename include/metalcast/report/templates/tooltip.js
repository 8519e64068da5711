// A tooltip with the values at the date nearest the pointer. The charts render without this script.
for (const plot of document.querySelectorAll(".plot")) {
  const tooltip = Object.assign(document.createElement("div"), { className: "tooltip" });
  const label = tooltip.appendChild(document.createElement("div"));
  let data;
  const showTooltip = (event) => {
    data ??= JSON.parse(plot.querySelector("script").textContent);
    const { dayLimits: [firstDay, lastDay], decimals, traces } = data;
    const box = plot.getBoundingClientRect();
    const pointerDay = firstDay + ((event.clientX - box.left) / box.width) * (lastDay - firstDay);
    const day = traces
      .flatMap(([, days]) => days)
      .reduce((nearest, candidate) => (Math.abs(candidate - pointerDay) < Math.abs(nearest - pointerDay) ? candidate : nearest));
    const format = { minimumFractionDigits: Math.max(0, decimals), maximumFractionDigits: Math.max(0, decimals) };
    const lines = [new Date(day * 86_400_000).toISOString().slice(0, 10)];
    for (const [name, days, rows] of traces) {
      const values = rows.map((row) => row[days.indexOf(day)]?.toLocaleString("en", format));
      if (values[0]) lines.push(`${name}: ${values.join(" to ")}`);
    }
    const fraction = (day - firstDay) / (lastDay - firstDay);
    label.textContent = lines.join("\n");
    label.style.translate = `${-100 * fraction}%`;
    tooltip.style.left = `${100 * fraction}%`;
    plot.append(tooltip);
  };
  plot.addEventListener("pointermove", showTooltip);
  plot.addEventListener("pointerdown", showTooltip);
  plot.addEventListener("mouseleave", () => tooltip.remove());
}
