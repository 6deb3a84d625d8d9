import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.util.*;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.processor.api.*;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.*;

/** The repeat check and FIFO fold on Kafka Streams, exactly once. Run as quix_fold.py is. */
public class Fold implements Processor<String, byte[], Void, Void> {
  public record Fill(
      String type, String currency, String amount, // those of a balance
      String agent, String id, String ts, String symbol, String side,
      BigDecimal qty, BigDecimal price, BigDecimal fee) {}

  static final ObjectMapper JSON = new ObjectMapper();
  static final Map<String, BigDecimal> pnlByAgent = new HashMap<>();
  static CountDownLatch unread;
  static long began;

  KeyValueStore<String, String> seen;
  KeyValueStore<String, String> books;

  @Override
  public void init(ProcessorContext<Void, Void> context) {
    seen = context.getStateStore("seen");
    books = context.getStateStore("books");
  }

  @Override
  public void process(Record<String, byte[]> record) {
    if (began == 0) began = System.nanoTime();
    try {
      Fill fill = JSON.readValue(record.value(), Fill.class);
      if (fill.type == null && isNew(fill)) fold(fill);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    unread.countDown();
  }

  boolean isNew(Fill fill) {
    String identity = String.join("/", fill.agent, fill.symbol, fill.ts.substring(0, 10), fill.id);
    return seen.putIfAbsent(identity, "") == null;
  }

  void fold(Fill fill) {
    String position = fill.agent + "/" + fill.symbol;
    String stored = Objects.requireNonNullElse(books.get(position), "");
    Deque<String> lots = new ArrayDeque<>(stored.isEmpty() ? List.of() : List.of(stored.split(";")));
    BigDecimal qty = fill.side.equals("buy") ? fill.qty : fill.qty.negate();
    BigDecimal pnl = new BigDecimal(Objects.requireNonNullElse(books.get(fill.agent), "0"));
    while (qty.signum() != 0 && !lots.isEmpty()) {
      String[] lot = lots.peek().split("@");
      BigDecimal held = new BigDecimal(lot[0]);
      if (held.signum() == qty.signum()) break;
      BigDecimal closed = held.abs().compareTo(qty.abs()) <= 0 ? held : qty.negate();
      pnl = pnl.add(closed.multiply(fill.price.subtract(new BigDecimal(lot[1]))));
      qty = qty.add(closed);
      lots.pop();
      if (held.compareTo(closed) != 0) lots.push(held.subtract(closed) + "@" + lot[1]);
    }
    if (qty.signum() != 0) lots.add(qty + "@" + fill.price);
    pnl = pnl.subtract(fill.fee);
    books.put(position, String.join(";", lots));
    books.put(fill.agent, pnl.toString());
    pnlByAgent.put(fill.agent, pnl);
  }

  static StoreBuilder<?> store(String name) {
    var rocks = Stores.persistentKeyValueStore(name);
    return Stores.keyValueStoreBuilder(rocks, Serdes.String(), Serdes.String()).withCachingEnabled();
  }

  public static void main(String[] arguments) throws InterruptedException {
    unread = new CountDownLatch(Integer.parseInt(arguments[2]));
    Topology topology = new Topology()
        .addSource("fills", Serdes.String().deserializer(), Serdes.ByteArray().deserializer(), arguments[1])
        .addProcessor("fold", Fold::new, "fills")
        .addStateStore(store("seen"), "fold")
        .addStateStore(store("books"), "fold");
    Properties settings = new Properties();
    settings.put(StreamsConfig.APPLICATION_ID_CONFIG, "streams-" + UUID.randomUUID());
    settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, arguments[0]);
    settings.put(StreamsConfig.STATE_DIR_CONFIG, arguments[3]);
    settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
    // As in Quix Streams. The default of 100 ms would cost this app much of its speed.
    settings.put(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, 5000);
    settings.put(StreamsConfig.producerPrefix("transaction.timeout.ms"), 60000);
    settings.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 100 << 20);
    try (KafkaStreams streams = new KafkaStreams(topology, settings)) {
      streams.start();
      unread.await();
      BigDecimal pnl = pnlByAgent.values().stream().reduce(BigDecimal.ZERO, BigDecimal::add);
      System.out.printf("{\"seconds\": %s, \"pnl\": \"%s\"}%n", (System.nanoTime() - began) / 1e9, pnl);
    }
  }
}
