// Building the page's parts. Text only ever becomes a text node: nothing here parses markup.

const $ = (selector) => document.querySelector(selector);
const $$ = (selector) => [...document.querySelectorAll(selector)];

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child !== null));
  return made;
}

function opensCall(call, className, ...children) {
  const button = element("button", className, ...children);
  button.dataset.call = call.number;
  return button;
}

// Spells out controls, direction overrides and other characters that cannot be seen.
const visible = (text) =>
  text.replace(/(?! )[\p{C}\p{Z}]/gu, (char) =>
    char.split("").map((unit) => "\\u" + unit.charCodeAt(0).toString(16).padStart(4, "0")).join(""),
  );

const grouped = new Intl.NumberFormat("en").format;
const when = (time) => `${time.slice(0, 10)} ${time.slice(11, 19)}`;

function lasted(millis) {
  if (millis === null) return "";
  const units = [[86400e3, "d"], [3600e3, "h"], [60e3, "min"], [1e3, "s"]];
  const unit = units.find(([size]) => millis >= size);
  return unit ? `${(millis / unit[0]).toFixed(1)} ${unit[1]}` : `${millis} ms`;
}

const MARKS = { violation: "schema", warning: "schema?", degraded: "degraded" };

function badges(call) {
  const marks = call.concerns.filter((name) => name in MARKS);
  return [call.status, ...marks].map((name) => element("span", `badge ${name}`, MARKS[name] ?? name));
}

// Shows a long list a page at a time. Returns a function of the items and the one to show.
function pager(name, list, draw, ifNone) {
  const bar = $(`#${name}-pager`);
  const rows = bar.querySelector("select");
  let items = [];
  let page = 0;

  function turn(to) {
    const size = Number(rows.value);
    const last = Math.max(Math.ceil(items.length / size) - 1, 0);
    page = Math.min(Math.max(to, 0), last);
    const shown = items.slice(page * size, (page + 1) * size);
    list.replaceChildren(...shown.map(draw));
    const range = `${grouped(page * size + 1)} to ${grouped(page * size + shown.length)}`;
    bar.firstElementChild.textContent = shown.length ? `${range} of ${grouped(items.length)}` : ifNone;
    rows.hidden = items.length <= rows.options[0].value;
    for (const button of bar.querySelectorAll("button")) {
      button.hidden = last === 0;
      // Not `disabled`, which would drop the keyboard's focus.
      button.setAttribute("aria-disabled", page === (button.dataset.step < 0 ? 0 : last));
    }
  }

  bar.addEventListener("click", ({ target }) => {
    if (target.dataset.step) turn(page + Number(target.dataset.step));
  });
  rows.addEventListener("change", () => turn(0));
  list.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const buttons = [...list.querySelectorAll("button")];
    const next = step && buttons[buttons.indexOf(event.target) + step];
    if (next) {
      event.preventDefault();
      next.focus();
    }
  });
  return (given, first = 0) => {
    items = given;
    turn(Math.floor(first / rows.value));
  };
}
