import { useState } from "preact/hooks";

/** Like useState for text, but the text survives navigation, a reload and signing in again in the same tab. */
export function useDraft(key: string): [string, (text: string) => void] {
  const storageKey = `draft ${key}`;
  const [text, setText] = useState(() => sessionStorage.getItem(storageKey) ?? "");

  function storeText(newText: string) {
    setText(newText);
    sessionStorage.setItem(storageKey, newText);
  }

  return [text, storeText];
}
