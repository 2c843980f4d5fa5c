import { Fragment } from "preact";

interface Props {
  /** The ancestors of the displayed steps, outermost first. */
  trail: string[];
  onOpen: (parent: string) => void;
}

/** Breadcrumbs for the steps inside a fan-out. */
export function ScopeTrail({ trail, onOpen }: Props) {
  if (trail.length === 0) return null;
  return (
    <nav aria-label="Parent steps">
      <button class="quiet" onClick={() => onOpen("")}>
        All steps
      </button>
      {trail.map((name, index) => (
        <Fragment key={name}>
          ›
          <button class="quiet" onClick={() => onOpen(name)}>
            {name.replace(`${trail[index - 1] ?? name}/`, "")}
          </button>
        </Fragment>
      ))}
    </nav>
  );
}
