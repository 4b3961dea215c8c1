import java.util.HashMap;

/** Links small objects into a graph that stays live, then walks it. */
public class Graph {
    record Node(long[] weights, Node next) {}

    public static void main(String[] arguments) {
        final int size = 2_000_000;
        var nodes = new HashMap<Integer, Node>();
        for (int id = 0; id < size; id++) nodes.put(id, new Node(new long[12], nodes.get(id / 2)));
        long steps = 0;
        for (long id = 0; id < size; id += 2) {
            for (Node node = nodes.get((int) (id * 7919 % size)); node != null; node = node.next()) steps++;
        }
        System.out.println(steps);
    }
}
