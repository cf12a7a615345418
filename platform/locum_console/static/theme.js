// It blocks the first paint, so that a dark page never flashes light.
try {
  if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
} catch {
  // Storage is switched off, and the system's choice stands.
}
