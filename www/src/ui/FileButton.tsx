import type { ComponentChildren } from 'preact';

interface Props {
  accept?: string;
  multiple?: boolean;
  /** Picks a folder, and gives all the files below it. */
  isForFolder?: boolean;
  class?: string;
  onFiles(files: [File, ...File[]]): void;
  children: ComponentChildren;
}

export function FileButton({ accept, multiple, isForFolder, class: className = 'button', onFiles, children }: Props) {
  return (
    <label class={className}>
      <input
        type="file"
        class="visually-hidden"
        accept={accept}
        multiple={multiple}
        {...(isForFolder && { webkitdirectory: true })}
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
