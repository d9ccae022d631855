// The UI state. It is stored only in the URL fragment, so that Back works and a view can be shared.

const STATE_CHANGE = "statechange";

const getState = () => new URLSearchParams(location.hash.slice(1));

/** Return the URL fragment of the current state with the keys in `changes` set, or deleted if they are null. */
function formatFragment(changes) {
  const state = getState();
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) state.delete(key);
    else state.set(key, value);
  }
  return `#${state}`;
}

/** Apply `changes` to the state. With `replace`, add no history entry. `historyState` is stored in a new entry. */
function updateState(changes, { replace = false, historyState = null } = {}) {
  const fragment = formatFragment(changes);
  if (fragment === formatFragment({})) return;
  if (replace) history.replaceState(history.state, "", fragment);
  else history.pushState(historyState, "", fragment);
  dispatchEvent(new Event(STATE_CHANGE));
}

function onStateChange(listener) {
  for (const event of [STATE_CHANGE, "hashchange", "pageshow"]) addEventListener(event, listener);
}
