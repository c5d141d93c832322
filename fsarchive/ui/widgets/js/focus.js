// The keys work only while the focus is in the app, and a control that goes away would take it along.

/** When the focused control is removed, hidden or disabled, its panel gets the keyboard, or else the first one. */
export function holdFocus(app) {
  let held = null;
  const canFocus = (element) => element.getClientRects().length > 0 && !element.disabled;
  app.addEventListener("focusin", ({ target }) => {
    held = { control: target, panel: target.closest(".fsa-panel") };
  });
  // Chromium also sends this just before it removes the control, so only afterwards can one tell that the user left.
  app.addEventListener("focusout", ({ target }) =>
    setTimeout(() => {
      if (held?.control === target && document.activeElement !== target) held = null;
    }),
  );
  const restore = () => {
    if (!held || canFocus(held.control)) return;
    if (![document.body, held.control].includes(document.activeElement)) return;
    const heirs = [held.panel, app].flatMap((part) => [...(part?.querySelectorAll("[tabindex]") ?? [])]);
    heirs.find(canFocus)?.focus({ preventScroll: true });
  };
  const changes = { subtree: true, childList: true, attributeFilter: ["hidden", "disabled"] };
  new MutationObserver(restore).observe(app, changes);
}
