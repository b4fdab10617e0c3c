/** Hands a file to the browser's downloads. */
export function save(blob: Blob, name: string): void {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  // Some browsers start the download after the click has returned.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
