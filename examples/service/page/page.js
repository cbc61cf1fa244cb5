// Whatever the service sends goes into the page as text, never as markup.
const $ = id => document.getElementById(id);
// following stops the stream of the run on show. It is unset while there is none, or it has broken.
let following;

// The token comes in the link's fragment, and is kept out of the history.
function takeToken() {
  if (location.hash) sessionStorage.token = location.hash.slice(1);
  history.replaceState(null, "", "/");
}

async function call(method, path, signal) {
  const token = sessionStorage.token ?? "";
  const response = await fetch(path, { method, signal, headers: { Authorization: "Bearer " + token } });
  $("login").hidden = response.status !== 401;
  if (response.status === 401) throw new Error("Enter the service's token: the #TOKEN part of the link that it printed when it last started.");
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function show({ kind, text, row, address }) {
  if (kind === "status" || kind === "end") {
    $("status").textContent = text;
    $("approve").disabled = text !== "waiting for approval";
    $("cancel").disabled = kind === "end";
  } else if (kind === "totals") {
    $("totals").textContent = text;
  } else if (kind === "progress") {
    const line = $("progress").rows[row - 1] ?? $("progress").insertRow();
    line.replaceChildren();
    line.insertCell().textContent = address;
    line.insertCell().textContent = text;
  } else {
    $({ plan: "plan", problem: "problems", output: "outputs" }[kind]).append(text + "\n");
  }
}

// follow shows the chosen run from its start, until it ends or another is chosen.
async function follow() {
  following?.abort();
  const { signal } = following = new AbortController();
  for (const id of ["status", "problems", "totals", "progress", "outputs", "plan"]) $(id).replaceChildren();
  $("approve").disabled = $("cancel").disabled = true;
  if (!$("runs").value) {
    $("status").textContent = "no runs yet";
    return;
  }
  try {
    const response = await call("GET", `/runs/${$("runs").value}/events`, signal);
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

function addRun(id) {
  if (![...$("runs").options].some(option => option.value === id)) $("runs").prepend(new Option(id, id));
}

function choose(id) {
  addRun(id);
  $("runs").value = id;
  follow();
}

// showOthers keeps in sight the runs that go on while another is on show.
function showOthers(runs) {
  const others = runs.filter(run => run.status === "running" && run.run_id !== $("runs").value);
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
  const chosen = $("runs").value;
  for (const run of runs) addRun(run.run_id);
  $("runs").value = chosen || runs.at(-1)?.run_id;
  if (!following || $("runs").value !== chosen) {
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
    $("notice").textContent = "";
    await action().catch(report);
    busy = false;
  };
}

onPress("start", async () => choose((await (await call("POST", "/runs")).json()).run_id));
for (const verb of ["approve", "cancel"]) {
  onPress(verb, () => {
    $(verb).disabled = true;
    return call("POST", `/runs/${$("runs").value}/${verb}`);
  });
}
$("runs").onchange = follow;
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
