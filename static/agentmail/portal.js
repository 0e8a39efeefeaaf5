"use strict";
const live = document.getElementById("live");
const onPage = (selector) => document.querySelector(selector);

// Times

function span(seconds) {
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

function tick() {
  for (const time of document.querySelectorAll("time[datetime]")) {
    const moment = new Date(time.dateTime);
    const left = Math.round((moment - Date.now()) / 1000);
    const countdown = left < 3600 ? `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}` : span(left);
    const text = left > 2 ? `${countdown} left` : left > -5 ? "now" : `${span(-left)} ago`;
    if (time.textContent !== text) time.textContent = text;
    time.title ||= moment.toLocaleString();
  }
}
tick();
setInterval(tick, 1000);

// Live updates. Forms that people type in lie outside #live, so an update never touches them.

let kept = null;
let isPressing = false;
const refresh = () => live && htmx.trigger(live, "refresh");
const focusable = () => [...live.querySelectorAll("a, button, [tabindex]")];
const identity = (element) => element.getAttribute("href") || element.form?.action + element.form?.ids?.value;

document.addEventListener("pointerdown", () => (isPressing = true));
for (const name of ["pointerup", "pointercancel"]) document.addEventListener(name, () => (isPressing = false));

document.addEventListener("htmx:configRequest", (event) => {
  if (document.hidden) event.detail.headers["X-Unseen"] = "1";
});

document.addEventListener("htmx:beforeSwap", (event) => {
  const hasLeft = event.detail.xhr.responseURL.includes("/admin/login/");
  if (hasLeft) event.detail.shouldSwap = false;
  if (hasLeft || event.detail.target !== live) return;
  const selection = getSelection();
  if (isPressing || (!selection.isCollapsed && live.contains(selection.anchorNode))) {
    event.detail.shouldSwap = false;
    setTimeout(refresh, 700);
    return;
  }
  const active = document.activeElement;
  const typing = active.closest("main form") && !live.contains(active) ? active : null;
  const firstSeen = [...live.querySelectorAll("[id]")].find((each) => each.getBoundingClientRect().top >= 0);
  const anchor = scrollY > 0 && (typing || firstSeen);
  kept = {
    id: anchor && anchor.id,
    top: anchor && anchor.getBoundingClientRect().top,
    focus: live.contains(active) && identity(active),
  };
});

document.addEventListener("htmx:afterSwap", (event) => {
  tick();
  if (event.detail.target !== live || !kept) return;
  const anchor = kept.id && document.getElementById(kept.id);
  if (anchor) scrollBy(0, anchor.getBoundingClientRect().top - kept.top);
  if (kept.focus) focusable().find((each) => identity(each) === kept.focus)?.focus({ preventScroll: true });
});

function showUnread(count) {
  const badge = onPage("#unread");
  if (count > Number(badge.textContent) && window.Notification?.permission === "granted") {
    const note = new Notification("AgentMail", { body: `${count} unread for you`, tag: "agentmail" });
    note.onclick = () => location.assign("/mail/?for=you");
  }
  badge.textContent = count;
  badge.hidden = !count;
}

function connect(pause = 500) {
  const dot = onPage("#connection");
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/mail/ws`);
  socket.onopen = () => {
    pause = 500;
    Object.assign(dot, { className: "dot on", title: "Live" });
  };
  // The first frame comes at once, which is how a page catches up after a break.
  socket.onmessage = (frame) => {
    showUnread(JSON.parse(frame.data).unread);
    refresh();
  };
  socket.onclose = () => {
    Object.assign(dot, { className: "dot", title: "Reconnecting" });
    setTimeout(connect, pause, Math.min(pause * 2, 8000));
  };
}
if (onPage("#connection")) addEventListener("load", () => connect());
document.addEventListener("visibilitychange", () => document.hidden || refresh());

const notify = onPage("#notify");
if (notify && window.Notification?.permission === "default") {
  notify.hidden = false;
  notify.onclick = () => Notification.requestPermission().then(() => (notify.hidden = true));
}

// A draft outlives a reload, a lost login and a server that is down.

const form = onPage("form[data-draft]");
if (onPage(".flash.sent")) sessionStorage.removeItem(sessionStorage.getItem("sending"));
if (form) {
  const key = `draft ${location.pathname}`;
  for (const [name, value] of Object.entries(JSON.parse(sessionStorage.getItem(key) || "{}"))) {
    form[name].value ||= value;
  }
  form.addEventListener("input", () => {
    sessionStorage.setItem(key, JSON.stringify({ subject: form.subject.value, body_md: form.body_md.value }));
  });
  form.addEventListener("submit", () => sessionStorage.setItem("sending", key));
}

// Keys: / searches, c writes, j and k move through a list, Ctrl+Enter sends.

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
  if (event.target.closest("input, textarea, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const rows = [...document.querySelectorAll("main a.row, main .row > a.grow, #result_list tbody th a")];
  const move = (step) => rows[Math.max(rows.indexOf(document.activeElement) + step, 0)]?.focus();
  const action = { "/": () => onPage("#quick-search")?.focus(), c: () => onPage("#write")?.click(), j: () => move(1), k: () => move(-1) }[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
});
