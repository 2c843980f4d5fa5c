import { Fragment } from "preact";

/** Shows a name in full. Long paths often differ only at the end, so it wraps, preferably after a slash. */
export function Name({ name }: { name: string }) {
  return (
    <strong class="name">
      {name.split(/(?<=\/)/).map((segment, index) => (
        <Fragment key={index}>
          {segment}
          <wbr />
        </Fragment>
      ))}
    </strong>
  );
}
