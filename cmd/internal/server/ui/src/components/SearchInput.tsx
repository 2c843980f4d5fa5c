interface Props {
  label: string;
  value: string;
  onInput: (value: string) => void;
}

export function SearchInput({ label, value, onInput }: Props) {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={value}
      onInput={(event) => onInput(event.currentTarget.value)}
    />
  );
}
