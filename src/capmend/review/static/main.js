// What each action does, and the start of the page.

import * as deciding from "./deciding.js";
import "./dialogs/bulk.js";
import { open } from "./dialogs/common.js";
import "./dialogs/export.js";
import "./dialogs/memory.js";
import "./dialogs/photo.js";
import "./dialogs/source.js";
import { $, count, tell } from "./dom.js";
import { listen } from "./keys.js";
import { go, keepFollowing, reload, step } from "./moving.js";
import * as phrases from "./phrases.js";
import * as list from "./queue.js";
import { queue } from "./queue.js";
import { lightNextWord, modelsCaption } from "./recall.js";
import * as stage from "./stage.js";
import { summary } from "./summary.js";
import { complain, inTurn, isBusy } from "./turns.js";
import * as typing from "./typing.js";

const SEARCH_PAUSE = 180; // milliseconds
const form = $("filter");
let searchTimer;

const actions = {
  accept: deciding.afterPhrase(deciding.accept),
  reject: deciding.afterPhrase(deciding.reject),
  reopen: deciding.reopen,
  retype: deciding.afterPhrase(() => openBox(() => typing.start())),
  fromOriginal: () => openBox(() => typing.start(stage.view.row.original)),
  fromProposal: () => openBox(() => typing.start(stage.view.row.proposed)),
  fromModel: () => openBox(() => typing.start(modelsCaption())),
  save: deciding.saveTyped,
  cancel: () => deciding.leaveTyped({ discard: false }),
  discard: () => deciding.leaveTyped({ discard: true }),
  take: () => deciding.choose("take"),
  keep: () => deciding.choose("keep"),
  delete: () => deciding.choose("delete"),
  change: () => openBox(deciding.changePhrase),
  takeAll: deciding.takeAll,
  savePhrase: deciding.savePhrase,
  cancelPhrase: deciding.cancelPhrase,
  nextPhrase: () => phrases.pick(phrases.inHand + 1),
  previousPhrase: () => phrases.pick(phrases.inHand - 1),
  undo: () => inTurn(() => (summary.can_undo ? deciding.undo() : tell("There is nothing to undo."))),
  redo: () => inTurn(() => (summary.can_redo ? deciding.redo() : tell("There is nothing to redo."))),
  next: () => inTurn(() => step(queue.index + 1)),
  previous: () => inTurn(() => step(queue.index - 1)),
  first: () => inTurn(() => step(0)),
  last: () => inTurn(() => step(queue.rows.length - 1)),
  look: lightNextWord,
  search: () => ($("search").focus(), $("search").select()),
  results: () => $("queue").focus({ preventScroll: true }),
  unfilter: () => (setFilter({ status: "all", kind: "all" }), applyFilter()),
  all: () => (setFilter({ search: "" }), actions.unfilter()),
  bulk: () => open("bulk"),
  fixes: () => open("fixes"),
  export: () => open("export"),
  source: () => (summary.can_save_to_source ? open("source") : tell("This source cannot be changed in place. Export writes the captions elsewhere.")),
  help: () => open("help"),
  memory: () => summary.model_folder && open("memory"),
  photo: () => summary.model_folder && open("photo"),
  nothing: () => {},
};

/** A box opens on the row that earlier keys lead to. What is typed until then goes into it. */
function openBox(start) {
  if (!isBusy()) return stage.view && start();
  typing.catchEarly();
  inTurn(() => stage.view && start(), { keepsError: true }).then(typing.releaseEarly);
}

function setFilter(values) {
  for (const field of form.elements) {
    if (!(field.name in values)) continue;
    field.value = values[field.name];
    if (field.selectedIndex < 0) field.selectedIndex = 0;
  }
}

function applyFilter() {
  clearTimeout(searchTimer);
  inTurn(async () => {
    await reload();
    tell(`${count(queue.total, "caption")} found.`);
  });
}

form.onchange = ({ target }) => target !== $("search") && applyFilter();
$("search").oninput = () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(applyFilter, SEARCH_PAUSE);
};
form.onsubmit = (event) => {
  event.preventDefault();
  actions.results();
};
$("search").onblur = () => summary && $("search").value !== queue.filter.search && applyFilter();
$("queue").onclick = ({ target }) => {
  const node = target.closest("li");
  if (node) inTurn(() => go(list.idOf(node)));
};
$("queue").onscroll = ({ target }) => {
  if (queue.more && target.scrollTop + 2 * target.clientHeight > target.scrollHeight) list.extend().catch(complain);
};
$("deciding").onmousedown = (event) => void ($("phrase-box") && event.preventDefault()); // or the button would move from under the click
$("stage").onclick = ({ target }) => {
  const node = target.closest("[data-finding]");
  if (node) phrases.pick(Number(node.dataset.finding), "#findings");
};

const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
setFilter(place);
listen((name) => summary && actions[name]());
inTurn(async () => {
  await reload(place.row);
  if (stage.view && typing.wasTyping(stage.view.row.id)) typing.start();
}).then(keepFollowing);
