interface Props {
  label: string;
  /** The label of the empty value, which disables the filter. */
  emptyLabel: string;
  value: string;
  options: string[];
  formatOption?: (option: string) => string;
  onChange: (value: string) => void;
}

/** A drop-down filter. It also offers the current value if options lacks it. */
export function Select({ label, emptyLabel, value, options, formatOption = String, onChange }: Props) {
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
      {[...new Set(["", ...options, value])].map((option) => (
        <option key={option} value={option}>
          {option ? formatOption(option) : emptyLabel}
        </option>
      ))}
    </select>
  );
}
