// What bridge.cpp calls in JavaScript. Emscripten links it in, and worker.js gives the callbacks.
addToLibrary({
  is_cancelled: () => Module.isCancelled(),
  emit_text: (json) => Module.onText(JSON.parse(UTF8ToString(json))),
});
