# Exceptions through C frames, throw, and fibers that wait at different depths.
def spin(turns) = turns.times.sum { |i| i * i }

def nested(depth, &block)
  depth.zero? ? block.call : [depth].each { nested(depth - 1, &block) }
end

60.times do |turn|
  nested(turn % 3) do
    nested(turn % 4) { raise ArgumentError }
  rescue ArgumentError
    spin(100)
    Process.ppid if turn % 20 == 1
  end
  catch(:done) { nested(2) { throw :done } }
end

fibers = (0..2).map do |depth|
  Fiber.new do
    nested(depth) do
      40.times do |turn|
        Fiber.yield
        spin(200)
        Process.ppid if turn == 30
      end
    end
  end
end
41.times { fibers.each(&:resume) }

squares = Enumerator.new { |out| 50.times { |i| out << spin(i) } }
loop { squares.next }
Process.ppid
