import { useEffect, useState } from "preact/hooks";

/** Returns the current time in milliseconds, and renders the component again every intervalMs unless that is null. */
export function useNow(intervalMs: number | null): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    if (intervalMs === null) return;
    const timer = setInterval(() => setTick((tick) => tick + 1), intervalMs);
    return () => clearInterval(timer);
  }, [intervalMs]);
  return Date.now();
}
