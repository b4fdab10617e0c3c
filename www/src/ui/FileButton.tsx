import type { ComponentChildren } from 'preact';

interface Props {
  accept?: string;
  multiple?: boolean;
  class?: string;
  onFiles(files: [File, ...File[]]): void;
  children: ComponentChildren;
}

export function FileButton({ accept, multiple, class: className = 'button', onFiles, children }: Props) {
  return (
    <label class={className}>
      <input
        type="file"
        class="visually-hidden"
        accept={accept}
        multiple={multiple}
        onChange={({ currentTarget }) => {
          const [first, ...others] = Array.from(currentTarget.files ?? []);
          if (first) onFiles([first, ...others]);
          // So that picking the same file again is a change.
          currentTarget.value = '';
        }}
      />
      {children}
    </label>
  );
}
