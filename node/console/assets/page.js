// Keeps the parts marked data-live up to date, and adds two conveniences.

const REFRESH_MS = 2000;

const address = document.querySelector("meta[name=refresh-from]")?.content ?? location.href;
const live = [...document.querySelectorAll("[data-live]")];
// Compared with what the server last sent, so that nothing typed or opened is lost without cause.
const sent = new Map(live.map((part) => [part, part.innerHTML]));

async function refresh() {
  const response = await fetch(address, { headers: { "X-Refresh": "1" } }).catch(() => null);
  if (response?.status === 401) return location.reload();
  document.getElementById("offline").hidden = Boolean(response?.ok);
  if (!response?.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of live) {
    const fresh = page.getElementById(part.id);
    if (fresh.innerHTML === sent.get(part)) continue;
    sent.set(part, fresh.innerHTML);
    part.replaceChildren(...fresh.childNodes);
  }
}

async function keepFresh() {
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(keepFresh, REFRESH_MS);
  }
}

// A page with nothing live but the count of alerts is not worth making again and again.
if (live.length > 1) setTimeout(keepFresh, REFRESH_MS);

document.addEventListener("click", ({ target }) => {
  if (!target.closest("a") && getSelection().isCollapsed) target.closest(".linked tbody tr")?.querySelector("a").click();
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
