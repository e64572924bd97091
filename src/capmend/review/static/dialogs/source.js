// Saving the decisions into the source itself: a preview, the save, and its undo.

import { OUTDATED, post } from "../api.js";
import { $ } from "../dom.js";
import { account, formOf, run, showChanges } from "./common.js";

const form = formOf("source");
let previewed = null;

async function preview() {
  offer(null);
  const found = await post("source", { dry_run: true });
  offer(found);
  $("source-path").textContent = found.path;
  $("source-undo").hidden = !found.can_undo;
  return found;
}

function offer(found) {
  previewed = found?.count ? found : null;
  form.querySelector(".primary").ariaDisabled = String(!previewed);
  showChanges(form, found?.changes ?? [], found?.count ?? 0);
}

form.addEventListener("open", () => run(form, "Comparing…", async () => account(await preview())));
form.onsubmit = () =>
  previewed &&
  run(form, "Saving…", async () => {
    const done = await post("source", { as_of: previewed.as_of }).catch(async (error) => {
      if (error.status === OUTDATED) await preview();
      throw error;
    });
    offer(null);
    $("source-undo").hidden = !done.can_undo;
    return account(done);
  });
$("source-undo").onclick = ({ detail }) =>
  detail < 2 &&
  run(form, "Undoing…", async () => {
    const done = await post("source/undo");
    await preview();
    return account(done);
  });
