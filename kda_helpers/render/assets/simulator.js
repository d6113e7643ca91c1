// Mirrors Predictor.predict in analysis/prediction.py.
for (const form of document.querySelectorAll("form.simulator:not([data-ready])")) {
  form.dataset.ready = "yes";
  const model = JSON.parse(form.dataset.model);
  const inputs = [...form.querySelectorAll("input")];
  const findElement = (selector) => form.querySelector(selector);
  const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
  const computeQuadraticForm = (matrix, v) => Math.max(0, dot(matrix.map((row) => dot(row, v)), v));
  const formatNumber = (value, decimals) =>
    value.toLocaleString(model.language, { minimumFractionDigits: decimals, maximumFractionDigits: decimals, signDisplay: "negative" }).replace("-", "−");
  const formatMessage = (key, fields) => model.words[key].replace(/\{(\w+)\}/g, (_, name) => fields[name]);
  const formatPercent = (value, decimals) => formatMessage("percent", { number: formatNumber(value, decimals) });
  const chooseDecimals = (size) => Math.min(8, Math.max(0, 1 - Math.floor(Math.log10(size))));

  const interpolate = (x, xs, ys) => {
    const upper = xs.findIndex((knot) => knot > x);
    if (upper <= 0) return ys.at(upper);
    return ys[upper - 1] + ((x - xs[upper - 1]) / (xs[upper] - xs[upper - 1])) * (ys[upper] - ys[upper - 1]);
  };
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const predict = (changes) => {
    const interpolateCurves = (key) => model.sliders.map((slider, i) => interpolate(changes[i], slider.changes, slider[key]));
    const gains = interpolateCurves("gains");
    let gain = sum(gains);
    if (model.response && gains.filter(Boolean).length > 1) {
      const [shifts, responses] = model.response;
      gain = interpolate(sum(gains.map((value) => interpolate(value, responses, shifts))), shifts, responses);
    }
    const margin = Math.sqrt(computeQuadraticForm(model.links, interpolateCurves("margins")));
    const [minGain, maxGain] = [model.limits[0] ?? -Infinity, model.limits[1] ?? Infinity];
    return [gain, gain - margin, gain + margin].map((value) => Math.min(maxGain, Math.max(minGain, value)));
  };
  const [baseline, baselineLow, baselineHigh] = model.today;
  const decimals = chooseDecimals(Math.max((baselineHigh - baselineLow) / 2, 1e-4));
  const formatSigned = (value) => `${value > 0 ? "+" : ""}${formatNumber(value, decimals)}`;

  const updateReadout = () => {
    // A slider stores its value to fewer digits than the mean has.
    const changes = model.sliders.map((slider, i) => inputs[i].valueAsNumber - slider.mean);
    model.sliders.forEach((slider, i) => Math.abs(changes[i]) < 1e-9 * slider.sd && (changes[i] = 0));
    const standardizedChanges = model.sliders.map((slider, i) => changes[i] / slider.sd);
    const [gain, low, high] = predict(changes);
    const hasChanged = changes.some(Boolean);
    findElement(".prediction").dataset.value = baseline + gain;
    findElement(".prediction").textContent = hasChanged ? (model.isRate ? formatPercent : formatNumber)(baseline + gain, decimals) : model.todayText[0];
    findElement(".change").textContent = formatMessage(hasChanged ? "change" : "today", { change: formatSigned(gain), unit: model.unit });
    findElement(".interval").textContent = formatMessage("likely", { range: hasChanged ? formatMessage("range", { low: formatSigned(low), high: formatSigned(high) }) : model.todayText[1] });
    findElement(".unusual").hidden = computeQuadraticForm(model.precision, standardizedChanges) <= model.usual;
    model.sliders.forEach((slider, i) => {
      const value = inputs[i].valueAsNumber;
      const text = slider.percent ? formatPercent(100 * value, 1) : formatNumber(value, chooseDecimals((slider.high - slider.low) / 10));
      inputs[i].nextElementSibling.textContent = text;
      inputs[i].setAttribute("aria-valuetext", text);
    });
  };
  form.addEventListener("input", updateReadout);
  form.addEventListener("reset", () => setTimeout(updateReadout));
  addEventListener("pageshow", updateReadout);
  updateReadout();
}
