// Runs what the user asks for, one thing at a time and in order, and shows what went wrong.

import { LOCKED, UNREACHABLE } from "./api.js";
import { setText } from "./dom.js";

let last = Promise.resolve();
let waiting = 0;
let asked = 0;
let shownError = null;

export const isBusy = () => waiting > 0;

/** When the work succeeds, the last error is old news. */
export function inTurn(work, { keepsError = false } = {}) {
  waiting += 1;
  asked += 1;
  last = last.then(() => work()).then(() => keepsError || complain(null), complain).finally(() => (waiting -= 1));
  return last;
}

/** For work in the background: returns a test of whether the user has done nothing since now. */
export function quietSinceNow() {
  const then = isBusy() ? -1 : asked;
  return () => asked === then;
}

export function complain(error) {
  shownError = error;
  setText("error", error?.message ?? "");
}

export function serverAnswers() {
  if ([UNREACHABLE, LOCKED].includes(shownError?.status)) complain(null);
}
