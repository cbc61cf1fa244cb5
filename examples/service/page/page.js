// Whatever the service sends goes into the page as text, never as markup.
const $ = id => document.getElementById(id);
// following stops the stream of the run on show. It is unset while there is none, or it has broken.
let following;

// A run's address is /?run=ID, so a reload or a shared link never shows another plan.
const chosenRun = () => new URLSearchParams(location.search).get("run");

// The token comes in the link's fragment, and is kept out of the history.
function takeToken() {
  if (location.hash) sessionStorage.token = location.hash.slice(1);
  history.replaceState(null, "", "/" + location.search);
}

async function call(method, path, signal) {
  const token = (sessionStorage.token ?? "").toWellFormed().replace(/[^ -~]+/g, encodeURIComponent);
  const response = await fetch(path, { method, signal, headers: { Authorization: "Bearer " + token } });
  $("login").hidden = response.status !== 401;
  if (response.status === 401) {
    throw new Error((token ? "That token is wrong. " : "") + "Enter the service's token: the #TOKEN part of the link that it printed when it last started.");
  }
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function callRun(method, verb, signal) {
  return call(method, `/runs/${encodeURIComponent(chosenRun())}/${verb}`, signal);
}

function show({ kind, text, tone = "", row, address }) {
  if (kind === "status" || kind === "end") {
    $("status").textContent = text;
    $("status").className = tone;
    $("approve").disabled = text !== "waiting for approval";
    $("cancel").disabled = kind === "end";
  } else if (kind === "totals") {
    $("totals").textContent = text;
  } else if (kind === "progress") {
    const line = $("progress").rows[row - 1] ?? $("progress").insertRow();
    line.replaceChildren();
    line.className = tone;
    line.insertCell().textContent = address;
    line.insertCell().textContent = text;
  } else {
    const part = Object.assign(document.createElement("div"), { className: tone, textContent: text });
    $({ problem: "problems", output: "outputs" }[kind] ?? kind).append(part);
  }
}

// follow shows the chosen run from its start, until it ends or another is chosen.
async function follow() {
  following?.abort();
  const { signal } = following = new AbortController();
  for (const id of ["status", "summary", "digest", "problems", "totals", "progress", "outputs", "plan"]) $(id).replaceChildren();
  $("approve").disabled = $("cancel").disabled = true;
  $("runs").value = chosenRun();
  if (!chosenRun()) {
    $("status").textContent = "no runs yet";
    return;
  }
  try {
    const response = await callRun("GET", "events", signal);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", chunk; !(chunk = await reader.read()).done && !signal.aborted;) {
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      for (const line of lines) show(JSON.parse(line));
    }
  } catch (error) {
    if (!signal.aborted) report(error);
  }
}

function listRun({ run_id, started, status }) {
  const option = [...$("runs").options].find(option => option.value === run_id) ?? new Option("", run_id);
  const text = `${new Date(started).toLocaleString()}, ${status} (${run_id})`;
  if (option.text !== text) option.text = text;
  if (!option.parentNode) $("runs").prepend(option);
}

function choose(id) {
  history.pushState(null, "", "/?run=" + encodeURIComponent(id));
  $("notice").textContent = "";
  follow();
}

// showOthers keeps in sight the runs that go on while another is on show.
function showOthers(runs) {
  const others = runs.filter(run => run.status === "running" && run.run_id !== chosenRun());
  const items = others.map(run => {
    // An item is reused, so that a click that spans a refresh still counts.
    const item = [...$("others").children].find(item => item.dataset.id === run.run_id) ?? document.createElement("li");
    const button = item.firstChild ?? item.appendChild(document.createElement("button"));
    item.dataset.id = run.run_id;
    button.textContent = `${run.run_id}, ${run.doing ?? "running"}`;
    button.onclick = () => choose(run.run_id);
    return item;
  });
  const shown = [...$("others").children];
  if (items.length !== shown.length || items.some((item, i) => item !== shown[i])) $("others").replaceChildren(...items);
}

function report(error) {
  const unreachable = error instanceof TypeError;
  $("notice").textContent = unreachable ? "The service does not answer. An apply goes on without it: start it again." : error.message;
  if (unreachable || !$("login").hidden) {
    following?.abort();
    following = undefined;
  }
}

// refresh lists the runs, and picks up the one on show once the service answers again.
async function refresh() {
  const runs = await (await call("GET", "/runs")).json();
  runs.forEach(listRun);
  const takesLatest = !chosenRun() && runs.length > 0;
  if (takesLatest) history.replaceState(null, "", "/?run=" + encodeURIComponent(runs.at(-1).run_id));
  if ($("runs").value !== chosenRun()) $("runs").value = chosenRun();
  if (!following || takesLatest) {
    $("notice").textContent = "";
    follow();
  }
  showOthers(runs);
}

// onPress ignores the second click of a double click, and any click while the action lasts.
function onPress(id, action) {
  let busy = false;
  $(id).onclick = async event => {
    if (busy || event.detail > 1) return;
    busy = true;
    $("status").focus(); // so that a second Enter presses nothing
    $("notice").textContent = "";
    await action().catch(report);
    busy = false;
  };
}

onPress("start", async () => choose((await (await call("POST", "/runs")).json()).run_id));
for (const verb of ["approve", "cancel"]) {
  onPress(verb, () => {
    $(verb).disabled = true;
    return callRun("POST", verb);
  });
}
$("runs").onchange = () => choose($("runs").value);
onpopstate = follow;
$("login").onsubmit = event => {
  event.preventDefault();
  sessionStorage.token = $("token").value.trim().split("#").pop(); // the whole link will do
  $("token").value = "";
};
onhashchange = takeToken;

takeToken();
for (;;) {
  await refresh().catch(report);
  await new Promise(resolve => setTimeout(resolve, 1000));
}
