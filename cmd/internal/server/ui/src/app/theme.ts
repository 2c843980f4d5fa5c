const root = document.documentElement;

/** Applies the stored theme. Without one, the page follows the system's preference. */
export function restoreTheme() {
  const theme = localStorage.getItem("theme");
  if (theme) root.dataset.theme = theme;
}

export function toggleTheme() {
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}
