// EventSource can't send a token, so the stream is read with fetch.

export class Refused extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

async function request(path, signal) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const reply = await fetch(path, { headers, signal, cache: "no-store" });
  if (!reply.ok) throw new Refused(reply.status, (await reply.json()).detail);
  return reply;
}

export async function get(path, query) {
  const reply = await request(`${path}?${new URLSearchParams(query)}`, AbortSignal.timeout(15000));
  return reply.json();
}

export async function* events(signal) {
  const reply = await request("v1/events", signal);
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const frames = (unread + part.value).split("\n\n");
    unread = frames.pop();
    for (const frame of frames) {
      const [name, data] = frame.split("\n");
      yield [name.slice("event: ".length), JSON.parse(data.slice("data: ".length))];
    }
  }
}
