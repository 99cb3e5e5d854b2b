import java.io.IOException;

// Two virtual threads. One never leaves its carrier, and the other yields from deep in its stack.
public class Virtual {
  static volatile int sink;

  static void work() {
    for (int i = 0; i < 20000; i++) sink = sink * 31 + i;
  }

  static void stay() {
    while (true) work();
  }

  static void yieldAt(int depth) {
    if (depth > 0) yieldAt(depth - 1);
    while (true) {
      Thread.yield();
      work();
    }
  }

  // By reflection, so that an older compiler can build it.
  static void start(Runnable task) throws ReflectiveOperationException {
    Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
  }

  public static void main(String[] arguments) throws IOException, ReflectiveOperationException {
    System.out.println("ready");
    System.in.read(new byte[80]);
    start(Virtual::stay);
    start(() -> yieldAt(100));
    System.in.read();
  }
}
