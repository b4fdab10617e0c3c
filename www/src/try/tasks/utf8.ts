/** Makes an error from the rest of a sentence about a file. */
export type Wrong = (why: string) => Error;

/** Without its byte order mark. */
export async function readText(file: File, wrong: Wrong): Promise<string> {
  const bytes = await file.arrayBuffer();
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw wrong('is not saved as UTF-8');
  }
}
