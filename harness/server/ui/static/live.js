// Keeps each [data-live] part of a page current. The server renders it; this only swaps it in.
"use strict";
const SECONDS = 2;
const parts = () => [...document.querySelectorAll("[data-live]")];
const shown = new Map(parts().map((part) => [part.id, part.outerHTML]));

function swap(part, fresh) {
  shown.set(part.id, fresh.outerHTML);
  // What the reader has ticked, opened or focused stays so.
  const ticked = [...part.querySelectorAll("input:checked")].map((box) => box.value);
  for (const box of fresh.querySelectorAll("input")) box.checked = ticked.includes(box.value);
  const key = (details) => details.closest("[id]").id + details.firstElementChild.textContent;
  const open = [...part.querySelectorAll("details[open]")].map(key);
  for (const details of fresh.querySelectorAll("details")) details.open = open.includes(key(details));
  const focused = part.contains(document.activeElement) && document.activeElement.outerHTML;
  part.replaceWith(fresh);
  const again = [...fresh.querySelectorAll("a, input")].find((one) => one.outerHTML === focused);
  again?.focus({ preventScroll: true });
}

async function refresh() {
  try {
    if (document.hidden || !getSelection().isCollapsed) return;
    const reply = await fetch(location.href);
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    for (const part of parts()) {
      const fresh = page.getElementById(part.id);
      if (fresh && fresh.outerHTML !== shown.get(part.id)) swap(part, fresh);
    }
  } catch {
    // The server is away for now; the next round tries again.
  } finally {
    if (parts().length) setTimeout(refresh, SECONDS * 1000);
  }
}

if (parts().length) setTimeout(refresh, SECONDS * 1000);
