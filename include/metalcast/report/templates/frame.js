// In Airflow's iframe, copy the parent's colour scheme and navigate through the parent's history.
if (frameElement) {
  const parentRoot = parent.document.documentElement;
  const syncColourScheme = () => {
    document.documentElement.style.colorScheme = parent.getComputedStyle(parentRoot).colorScheme;
  };
  const observer = new MutationObserver(syncColourScheme);
  observer.observe(parentRoot, { attributes: true });
  addEventListener("pagehide", () => observer.disconnect());
  syncColourScheme();

  // An iframe's history is lost on reload. Airflow navigates the iframe to match the parent's URL,
  // so a link updates that URL instead.
  addEventListener("click", (event) => {
    const link = event.target.closest("a");
    const isInternalLink = link?.pathname === location.pathname && link.href !== location.href;
    const isPlainClick = !(event.ctrlKey || event.metaKey || event.shiftKey);
    if (isInternalLink && isPlainClick && parent.location.pathname.endsWith(location.pathname)) {
      event.preventDefault();
      parent.history.pushState(null, "", parent.location.pathname + link.search + link.hash);
      parent.dispatchEvent(new PopStateEvent("popstate"));
    }
  });
}
